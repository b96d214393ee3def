#pragma once

#include <algorithm>
#include <concepts>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

namespace detail {

/// The argument of `predict`: a model's features, or any other operator's input.
template <class Input>
using PredictInput = std::conditional_t<std::same_as<Input, Observation>, Numbers, Input>;

template <class Input>
Input as_input(const PredictInput<Input>& input) {
  if constexpr (std::same_as<Input, Observation>) {
    return {input, kMissing};
  } else {
    return input;
  }
}

/// Validates and applies one row at a time, for `Stream` and `Keyed`.
template <Operator Op>
class Stepper {
 public:
  using Output = typename Op::Output;
  /// A row's output, or a look-ahead operator's ready outputs, valid until the next call.
  using Result = std::conditional_t<LookAheadOperator<Op>, std::span<const Output>, Output>;

  explicit Stepper(Op op) : op_(std::move(op)) {
    if (!LookAheadOperator<Op> && op_.looks_ahead()) {
      throw UsageError(
          "with these parameters the operator waits for later rows, so it needs a look-ahead "
          "type, such as Centered<RollingMean>");
    }
    if (std::same_as<typename Op::Input, double> && op_.arity().least > 1) {
      throw UsageError(
          "a parameter is a column, so the operator needs a pipeline, or its WithColumns type");
    }
  }

  Result update(typename Op::State& state, const typename Op::Input& input, Time time) {
    check(state, input, time);
    if constexpr (LookAheadOperator<Op>) {
      step(op_, state, input, time, collect());
      return due_;
    } else {
      return step(op_, state, input, time);
    }
  }

  std::span<const Output> flush(typename Op::State& state) {
    flush_state(op_, state, collect());
    return due_;
  }

  [[nodiscard]] Output predict(const typename Op::State& state, const typename Op::Input& input,
                               Time time) const {
    check(state, input, time);
    return peek(op_, state, input, time);
  }

  [[nodiscard]] auto forecast(const typename Op::State& state, Extent horizon) const {
    signature_of(op_).check_horizon(horizon);
    return op_.forecast(state, horizon);
  }

  [[nodiscard]] const Op& op() const { return op_; }

 private:
  void check(const typename Op::State& state, [[maybe_unused]] const typename Op::Input& input,
             Time time) const {
    if constexpr (std::same_as<typename Op::Input, Numbers>) {
      op_.arity().check(input.size());
    } else if constexpr (std::same_as<typename Op::Input, Observation>) {
      op_.arity().check(input.features.size());
    }
    if (!op_.needs_time()) return;
    if (time == kNoTime) {
      throw UsageError("this operator measures durations, so each update needs a time");
    }
    if (time < op_.clock(state)) throw_late_row(time, op_.clock(state));
  }

  auto collect() {
    due_.clear();
    return [this](const Output& output, Time /*time*/) { due_.push_back(output); };
  }

  Op op_;
  std::vector<Output> due_;
};

}  // namespace detail

/// An operator with one state.
template <Operator Op>
class Stream {
 public:
  using Input = typename Op::Input;
  using Output = typename Op::Output;
  using State = typename Op::State;
  /// `Output`, or a span of the ready outputs if the operator looks ahead.
  using Result = typename detail::Stepper<Op>::Result;

  explicit Stream(Op op) : stepper_(std::move(op)), state_(stepper_.op().initial()) {}

  /// Resumes from `state`. Throws `StoreError` if the state is invalid for the operator.
  Stream(Op op, State state) : stepper_(std::move(op)), state_(std::move(state)) {
    stepper_.op().check(state_);
  }

  Result update(const Input& input, Time time = kNoTime) {
    return stepper_.update(state_, input, time);
  }

  Result update(Numbers features, double target, Time time = kNoTime)
    requires std::same_as<Input, Observation>
  {
    return update({features, target}, time);
  }

  /// The output that the next `update` would return, with no target. The state does not change.
  [[nodiscard]] Output predict(const detail::PredictInput<Input>& input, Time time = kNoTime) const
    requires RowOperator<Op>
  {
    return stepper_.predict(state_, detail::as_input<Input>(input), time);
  }

  /// One result for each of the next `horizon` rows, or one for a duration after the last row.
  [[nodiscard]] auto forecast(Extent horizon) const
    requires Forecaster<Op>
  {
    return stepper_.forecast(state_, horizon);
  }

  /// Updates the state as if `other`'s rows had followed this stream's. Throws `UsageError` if the
  /// parameters differ or do not allow merging.
  void merge(const Stream& other)
    requires Mergeable<Op>
  {
    detail::signature_of(op()).check_merge(detail::signature_of(other.op()));
    op().merge(state_, State{other.state_});  // A copy, since `other` may be this stream.
  }

  /// Returns the outputs of all pending rows, and ends the segment.
  std::span<const Output> flush() { return stepper_.flush(state_); }

  /// Returns the outputs that become ready. `final` appends those of `flush`, so that a fresh state
  /// yields one output per input. `times` is empty, or as long as `inputs`.
  std::vector<Output> update_many(std::span<const Input> inputs, std::span<const Time> times = {},
                                  bool final = false) {
    if (!times.empty() && times.size() != inputs.size()) {
      throw UsageError("update_many needs as many times as inputs");
    }
    std::vector<Output> outputs;
    if constexpr (ArrayOperator<Op> && std::same_as<Input, double>) {
      if (!op().needs_time()) {
        std::vector<double> scratch;
        outputs.resize(inputs.size());
        detail::step_many(op(), state_, inputs, outputs.data(), scratch);
        return outputs;
      }
    }
    outputs.reserve(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Result result = update(inputs[i], times.empty() ? kNoTime : times[i]);
      if constexpr (LookAheadOperator<Op>) {
        outputs.insert(outputs.end(), result.begin(), result.end());
      } else {
        outputs.push_back(result);
      }
    }
    if (final) std::ranges::copy(flush(), std::back_inserter(outputs));
    return outputs;
  }

  [[nodiscard]] const Op& op() const { return stepper_.op(); }
  [[nodiscard]] const State& state() const { return state_; }
  /// The state's fields, then its derived values.
  [[nodiscard]] Value show() const {
    using detail::show_state;  // A chain has its own.
    return show_state(op(), state_);
  }

  /// The state as bytes, with the operator's name and parameters and a checksum.
  [[nodiscard]] std::string save() const {
    detail::OutputArchive archive;
    archive(state_);
    return AnyOperator{op()}.seal(archive.bytes.view());
  }

  /// Restores the exact state that `save` returned. Throws `StoreError` and keeps the current state
  /// if the bytes are corrupt or belong to another operator.
  void restore(std::string_view saved) {
    const std::string bytes = AnyOperator{op()}.unseal(saved);
    detail::InputArchive archive{bytes};
    State state = detail::load_state(op(), archive);
    archive.bytes.expect_end();
    state_ = std::move(state);
  }

 private:
  detail::Stepper<Op> stepper_;
  State state_;
};

}  // namespace stillwell
