#pragma once

#include <cstdint>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct CountParams {};

/// The number of rows so far or, with an input, of its values that are not missing.
class Count : public detail::BuiltIn<Count, CountParams> {
 public:
  using Input = Numbers;

  struct State {
    std::int64_t count = 0;
    STILLWELL_FIELDS(count)
  };

  static constexpr detail::TextUse kTextUse = detail::TextUse::Counts;

  static const Declaration<Params>& declaration();
  explicit Count(Params params = {}) : OperatorBase(params) {}

  double update(State& state, Numbers x) const {
    state.count += x.empty() || !is_missing(x[0]) ? 1 : 0;
    return static_cast<double>(state.count);
  }
  void merge(State& into, const State& other) const { into.count += other.count; }

  [[nodiscard]] Arity arity() const { return {0, 1}; }
  [[nodiscard]] bool fills_missing() const { return true; }
  void check(const State& state) const {
    require(state.count >= 0 && state.count < std::int64_t{1} << 62,
            "count must be from 0 to 2^62");
  }
};

}  // namespace stillwell
