#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <utility>

#include "stillwell/core/key_index.hpp"
#include "stillwell/core/stream.hpp"

namespace stillwell {

/// An operator with one state per key, in memory. `Pipeline` is the durable, batched form.
template <Operator Op>
class Keyed {
 public:
  using Input = typename Op::Input;
  using Output = typename Op::Output;
  using State = typename Op::State;
  using Result = typename Stream<Op>::Result;

  explicit Keyed(Op op) : stepper_(std::move(op)) {}

  template <detail::KeyLike Key>
  Result update(const Key& key, const Input& input, Time time = kNoTime) {
    return stepper_.update(state_in(intern(key)), input, time);
  }

  template <detail::KeyLike Key>
  Result update(const Key& key, Numbers features, double target, Time time = kNoTime)
    requires std::same_as<Input, Observation>
  {
    return update(key, {features, target}, time);
  }

  /// Like `Stream::predict` and `Stream::forecast`. An unknown key uses the initial state.
  [[nodiscard]] Output predict(std::string_view key, const detail::PredictInput<Input>& input,
                               Time time = kNoTime) const
    requires RowOperator<Op>
  {
    return stepper_.predict(current(key), detail::as_input<Input>(input), time);
  }
  [[nodiscard]] auto forecast(std::string_view key, Extent horizon) const
    requires Forecaster<Op>
  {
    return stepper_.forecast(current(key), horizon);
  }

  /// Returns the outputs of the key's pending rows, and ends the key's segment.
  template <detail::KeyLike Key>
  std::span<const Output> flush(const Key& key) {
    return stepper_.flush(state_in(intern(key)));
  }

  /// A key's state, or null if the key is unknown. It is valid until the next `update`.
  [[nodiscard]] const State* find(std::string_view key) const {
    const auto slot = index_.find(key);
    return slot ? &states_[*slot] : nullptr;
  }

  /// Calls `visit(key, state)` for each key, in order of arrival.
  template <class Visit>
  void for_each(const Visit& visit) const {
    detail::KeyIndex::Digits digits{};
    for (detail::Slot slot = 0; slot < states_.size(); ++slot) {
      visit(index_.text(slot, digits), states_[slot]);
    }
  }

  [[nodiscard]] std::size_t size() const { return states_.size(); }
  [[nodiscard]] const Op& op() const { return stepper_.op(); }

 private:
  [[nodiscard]] State current(std::string_view key) const {
    const State* const state = find(key);
    return state != nullptr ? *state : op().initial();
  }

  State& state_in(detail::Slot slot) {
    if (slot >= states_.size()) states_.resize(index_.size(), op().initial());
    return states_[slot];
  }

  detail::Slot intern(std::string_view key) { return index_.intern(key); }
  template <std::integral Key>
  detail::Slot intern(Key key) {
    return std::in_range<std::int64_t>(key) ? index_.intern(static_cast<std::int64_t>(key))
                                            : index_.intern(std::to_string(key));
  }

  detail::Stepper<Op> stepper_;
  detail::KeyIndex index_;
  detail::LargeVector<State> states_;
};

}  // namespace stillwell
