#pragma once

#include <cmath>
#include <span>
#include <string>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct ChangedParams {
  double deadband = 0;
  bool as_text = false;
};

/// Whether a number or text differs from the last one that was reported.
class Changed : public detail::BuiltIn<Changed, ChangedParams> {
 public:
  using Input = Scalar;
  using Output = Flag;

  /// The last reported value, which is either a number or a text.
  struct State {
    double number = kMissing;
    std::string text;
    STILLWELL_FIELDS(number, text)
  };

  static const Declaration<Params>& declaration();
  explicit Changed(Params params = {}) : OperatorBase(params) {}

  Flag update(State& state, Scalar x) const {
    if (!x.text.empty() && !params().as_text) x = interpret(x.text);
    if (x.text.empty() && is_missing(x.number)) return {};

    const bool first = state.text.empty() && is_missing(state.number);
    const bool same = x.text.empty() ? std::abs(x.number - state.number) <= params().deadband
                                     : x.text == state.text;
    if (!same) {
      state.number = x.number;
      state.text = x.text;
    }
    return !same && !first;
  }

  void update_many(State& state, std::span<const double> xs, Flag* results) const;

 private:
  /// Parses a text cell as a number or missing value if possible. All cells of a file are text.
  static Scalar interpret(std::string_view text);
};

}  // namespace stillwell
