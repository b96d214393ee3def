#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "state/kinds/key_reader.hpp"
#include "state/stages/context.hpp"

namespace stillwell::detail {

/// Reads a stage's `by` columns as keys. Each result is valid until the next call.
class StageKeyReader {
 public:
  /// `planned` must outlive this object.
  explicit StageKeyReader(const Plan::StagePlan& planned) : planned_(&planned) {}

  /// Each row's key, after `prefix`. A row with a missing part is cleared in `selected`, unless
  /// that is empty. Throws `InputError` for a key that is too long.
  std::span<const std::string_view> read(const RowBatch& batch, std::string_view prefix,
                                         std::span<std::uint8_t> selected);
  /// The keys in these columns, of which there may be none.
  std::span<const std::string_view> read(std::span<const KeyColumn> columns, std::size_t rows,
                                         std::string_view prefix, std::span<std::uint8_t> selected);

 private:
  const Plan::StagePlan* planned_;
  KeyReader reader_;
  Buffer bytes_;
  std::vector<std::size_t> ends_;
  std::vector<std::string_view> keys_;
};

/// Gives the rows of a stage that has `by` the slots of that key, and afterwards the job's again.
class StageKeys {
 public:
  StageKeys(const Context& context, std::size_t index);

  /// Points the batch at the stage's slots, and clears `selected` for the rows that have no key.
  /// Returns the rows whose key has expired, and so starts afresh. Throws for a late row.
  std::span<const std::uint32_t> enter(RowBatch& batch, std::span<std::uint8_t> selected);
  /// Finds the job's keys of rows that the stage has held or added, from their records.
  void leave(RowBatch& batch);

 private:
  void arrive(const RowBatch& batch, std::uint32_t row);

  Context context_;
  const Plan::StagePlan* planned_;
  std::string prefix_;
  StageKeyReader reader_;
  std::vector<std::string_view> keys_;
  std::vector<std::uint32_t> rows_;
  std::vector<Slot> found_;
  std::vector<Slot> slots_;
  std::vector<Slot> job_slots_;
  std::vector<std::uint32_t> restarts_;
};

}  // namespace stillwell::detail
