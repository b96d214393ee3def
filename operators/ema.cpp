#include "stillwell/operators/ema.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

namespace stillwell {

using detail::DecayRule;

const Declaration<Ema::Params>& Ema::declaration() {
  static const auto declared =
      DecayRule::declare(Declaration<Params>("ema", "The exponentially weighted moving average."))
          .param("adjust", &Params::adjust,
                 "Divide by the total weight. If false, the average moves towards each value by "
                 "the weight that the past has lost.")
          .output("value", "The average.")
          .details(
              "Give one of alpha, span, com and halflife. The results are those of pandas' ewm "
              "with ignore_na=True, except that a row with no value has no result. "
              "With a duration, rows at equal times get equal weights if adjust is true, and only "
              "the first of them counts if it is false. State: 24 bytes.")
          .example({{"alpha", 0.1}})
          .example({{"span", 20}, {"adjust", false}})
          .example({{"halflife", "5s"}})
          .example({{"halflife", "5s"}, {"adjust", false}});
  return declared;
}

Ema::Ema(Params params)
    : OperatorBase(params), rule_(params, declaration().info(), DecayRule::Need::Required) {}

void Ema::update_many(State& state, std::span<const double> xs, double* results) const {
  const Ema op = *this;
  State now = state;
  std::size_t row = 0;
  // Once the weight has stopped growing, every row has the same shares.
  for (double weight = -1; row < xs.size() && std::exchange(weight, now.weight) != now.weight;
       ++row) {
    results[row] = op.update(now, xs[row], kNoTime);
  }
  state = now;
  if (row == xs.size()) return;
  const detail::Decay shares =
      detail::add_weight(now.weight, rule_.advance(now.time, kNoTime), params().adjust);
  state.value = blend_all(state.value, xs.subspan(row), shares, results + row);
}

// Each average waits for the one before. But an average forgets where it started, so stretches are
// run side by side, each from a guess. Each is then run again from its true start, until a result
// has the bits that it had. From there on, all of them must.
double Ema::blend_all(double value, std::span<const double> xs, detail::Decay shares,
                      double* results) {
  constexpr std::size_t kStretches = 4;
  // It takes about 37 / gain rows to forget 53 bits.
  constexpr double kLeastForgetting = 100;
  const std::size_t length = xs.size() / kStretches;
  std::size_t row = 0;
  if (shares.gain * static_cast<double>(length) >= kLeastForgetting) {
    std::array<double, kStretches> guesses{};
    guesses.fill(value);
    for (std::size_t n = 0; n < length; ++n) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < kStretches; ++i) {
        results[(i * length) + n] = guesses[i] = blend(guesses[i], xs[(i * length) + n], shares);
      }
    }
    for (std::size_t first = length; first < kStretches * length; first += length) {
      value = results[first - 1];
      for (row = first; row < first + length; ++row) {
        value = blend(value, xs[row], shares);
        const double guess = std::exchange(results[row], value);
        if (std::bit_cast<std::uint64_t>(guess) == std::bit_cast<std::uint64_t>(value)) break;
      }
    }
    row = kStretches * length;
    value = results[row - 1];
  }
  for (; row < xs.size(); ++row) results[row] = value = blend(value, xs[row], shares);
  return value;
}

void Ema::check(const State& state) const {
  require(!std::isnan(state.value), "value must be a number");
  require(state.weight >= 0 && !is_missing(state.weight), "weight must be finite and not negative");
}

}  // namespace stillwell
