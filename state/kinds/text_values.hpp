#pragma once

#include <span>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/state/source.hpp"

// Values that may be numbers or texts, as `InputKind::Value` and `TextUse` describe them.

namespace stillwell::detail {

/// A literal or, with `untyped`, a text as the number that it spells. An identifier that a number
/// would change, such as `007` or one of 20 digits, stays a text.
Cell infer_value(const Cell& cell, bool untyped);
/// The same for `InputKind::Label`.
Cell infer_label(const Cell& cell, bool untyped);
Column infer_labels(const Column& column, std::span<const Origin* const> origins,
                    OwnedColumn& scratch);
/// `infer_value` for a column, with `origins` as in `Rows`. The result may point into `scratch`.
Column infer_values(const Column& column, std::span<const Origin* const> origins,
                    OwnedColumn& scratch);

/// Extends an operator that has a `TextUse` to texts. The operator is given 0 for each text, and
/// the text that it would have kept is stored beside its state, as a last field `text`.
AnyOperator with_texts(const AnyOperator& op, ColumnRole role);

}  // namespace stillwell::detail
