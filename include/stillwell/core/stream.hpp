#pragma once

#include <concepts>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

namespace detail {

/// `step`, for callers who may have left out the time.
template <RowOperator Op>
typename Op::Output checked_step(const Op& op, typename Op::State& state,
                                 const typename Op::Input& input, Time time) {
  if (time == kNoTime && op.needs_time()) {
    throw UsageError("this operator measures durations, so each update needs a time");
  }
  return step(op, state, input, time);
}

}  // namespace detail

/// An operator with one state.
template <RowOperator Op>
class Stream {
 public:
  using Input = typename Op::Input;
  using Output = typename Op::Output;
  using State = typename Op::State;

  explicit Stream(Op op) : op_(std::move(op)), state_(op_.initial()) {}

  /// Continues from `state`. Throws `StoreError` if the operator cannot take it.
  Stream(Op op, State state) : op_(std::move(op)), state_(std::move(state)) { op_.check(state_); }

  Output update(const Input& input, Time time = kNoTime) {
    return detail::checked_step(op_, state_, input, time);
  }

  Output update(Numbers features, double target, Time time = kNoTime)
    requires std::same_as<Input, Observation>
  {
    return update({features, target}, time);
  }

  /// One output for each input. `times` is empty, or as long as `inputs`.
  std::vector<Output> update_many(std::span<const Input> inputs, std::span<const Time> times = {}) {
    if (!times.empty() && times.size() != inputs.size()) {
      throw UsageError("update_many needs as many times as inputs");
    }
    std::vector<Output> outputs;
    outputs.reserve(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      outputs.push_back(update(inputs[i], times.empty() ? kNoTime : times[i]));
    }
    return outputs;
  }

  [[nodiscard]] const Op& op() const { return op_; }
  [[nodiscard]] const State& state() const { return state_; }
  /// The state's fields, then its derived values.
  [[nodiscard]] Value show() const { return show_state(op_, state_); }

  /// The state as bytes, with the operator's name and parameters and a checksum.
  [[nodiscard]] std::string save() const {
    OutputArchive archive;
    archive(state_);
    return AnyOperator{op_}.seal(archive.bytes.view());
  }

  /// Continues, bit for bit, from what `save` gave. Throws `StoreError` and keeps the present
  /// state if the bytes are damaged or another operator's.
  void restore(std::string_view saved) {
    const std::string bytes = AnyOperator{op_}.unseal(saved);
    InputArchive archive{bytes};
    State state;
    archive(state);
    archive.bytes.expect_end();
    op_.check(state);
    state_ = std::move(state);
  }

 private:
  Op op_;
  State state_;
};

}  // namespace stillwell
