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

/// What `predict` takes: a model's features, or any other operator's input.
template <class Input>
using Question = std::conditional_t<std::same_as<Input, Observation>, Numbers, Input>;

template <class Input>
Input as_input(const Question<Input>& question) {
  if constexpr (std::same_as<Input, Observation>) {
    return {question, kMissing};
  } else {
    return question;
  }
}

/// Gives rows to an operator for a caller who takes them one at a time.
template <Operator Op>
class Stepper {
 public:
  using Output = typename Op::Output;
  /// A row's output. For an operator that looks ahead, the outputs that are now due: they are valid
  /// until the next call.
  using Result = std::conditional_t<LookAheadOperator<Op>, std::span<const Output>, Output>;

  explicit Stepper(Op op) : op_(std::move(op)) {
    if (!LookAheadOperator<Op> && op_.looks_ahead()) {
      throw UsageError(
          "with these parameters the operator waits for later rows, which its type must say, as "
          "in Centered<RollingMean>");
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
    if (time < op_.clock(state)) refuse_late_row(time, op_.clock(state));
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
  /// `Output`, or a span of those that are now due if the operator looks ahead.
  using Result = typename detail::Stepper<Op>::Result;

  explicit Stream(Op op) : stepper_(std::move(op)), state_(stepper_.op().initial()) {}

  /// Continues from `state`. Throws `StoreError` if the operator cannot take it.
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

  /// What the next `update` would give, with no target. Nothing is learnt.
  [[nodiscard]] Output predict(const detail::Question<Input>& input, Time time = kNoTime) const
    requires RowOperator<Op>
  {
    return stepper_.predict(state_, detail::as_input<Input>(input), time);
  }

  /// A result for each of so many next rows, or one for a duration after the last row.
  [[nodiscard]] auto forecast(Extent horizon) const
    requires Forecaster<Op>
  {
    return stepper_.forecast(state_, horizon);
  }

  /// Goes on as if `other`'s rows had followed its own. Throws `UsageError` if the parameters
  /// differ, or allow no merge.
  void merge(const Stream& other)
    requires Mergeable<Op>
  {
    detail::signature_of(op()).check_merge(detail::signature_of(other.op()));
    op().merge(state_, State{other.state_});  // A copy, since `other` may be this stream.
  }

  /// The outputs of the rows that still wait. It ends the segment.
  std::span<const Output> flush() { return stepper_.flush(state_); }

  /// The outputs that become due, and with `final` those of `flush`: from a fresh state, that is
  /// one for each input. `times` is empty, or as long as `inputs`.
  std::vector<Output> update_many(std::span<const Input> inputs, std::span<const Time> times = {},
                                  bool final = false) {
    if (!times.empty() && times.size() != inputs.size()) {
      throw UsageError("update_many needs as many times as inputs");
    }
    std::vector<Output> outputs;
    if constexpr (ArrayOperator<Op>) {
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

  /// Continues, bit for bit, from what `save` gave. Throws `StoreError` and keeps the present
  /// state if the bytes are damaged or another operator's.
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
