#pragma once

#include <string_view>

#include "machine.hpp"

// The instructions that take or give cells. Each is a `CellFunction`.

namespace stillwell::detail::formula {

/// A cell's number. Missing if it has none, or if it is an integer that a double cannot hold.
double exact_number(const Cell& cell);

/// The number, flag or time of which `text` is a canonical form, or else null.
Cell meaning_of(std::string_view text);

/// Pushes the instruction's input, with null for NaN and for an empty text.
void load_cells(const Block& block, const Instruction& instruction);
/// Push the instruction's text: as it is, or as a time. An empty text is null.
void push_text(const Block& block, const Instruction& instruction);
void push_time(const Block& block, const Instruction& instruction);

void as_texts(const Block& block, const Instruction& instruction);
/// A text with no offset is in the job's zone. A cell that is not a time becomes null.
void as_times(const Block& block, const Instruction& instruction);
/// Replaces each text by the number, time or missing value that it spells, if any, so that the
/// texts of a file compare like the typed cells of a frame.
void as_comparable(const Block& block, const Instruction& instruction);
/// Replaces a number or a missing value in canonical form, as `InputKind::Value` does.
void as_typed(const Block& block, const Instruction& instruction);
/// Replaces flags and integers by doubles, and integers that are too long for that by texts.
void as_results(const Block& block, const Instruction& instruction);

/// Each gives a number that is 0 where its operands are equal. The difference of times is in
/// seconds. `mismatch` compares one argument with the instruction's text.
void difference(const Block& block, const Instruction& instruction);
void inequality(const Block& block, const Instruction& instruction);
void mismatch(const Block& block, const Instruction& instruction);

void missing_cells(const Block& block, const Instruction& instruction);
void choose_cells(const Block& block, const Instruction& instruction);
void coalesce_cells(const Block& block, const Instruction& instruction);

void lower_texts(const Block& block, const Instruction& instruction);
void upper_texts(const Block& block, const Instruction& instruction);
void trim_texts(const Block& block, const Instruction& instruction);

void hours_of(const Block& block, const Instruction& instruction);
void minutes_of(const Block& block, const Instruction& instruction);
void weekdays_of(const Block& block, const Instruction& instruction);
void dates_of(const Block& block, const Instruction& instruction);

}  // namespace stillwell::detail::formula
