#include "stillwell/operators/ema.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <utility>

namespace stillwell {

const Declaration<Ema::Params>& Ema::declaration() {
  static const auto declared =
      detail::DecayRule::declare(
          Declaration<Params>("ema", "The exponentially weighted moving average."))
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

void Ema::update_many(State& state, std::span<const double> xs, double* results) const {
  const Ema op = *this;
  State now = state;
  std::size_t row = 0;
  // Once the total weight has converged, every row has the same blend coefficients.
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

// The recurrence is serial, but an average forgets its starting value. Several chunks are therefore
// computed in parallel, each from a guessed start. Each chunk is then recomputed from its true
// start until a result matches the guessed one bit for bit; all later results must match too.
double Ema::blend_all(double value, std::span<const double> xs, detail::Decay shares,
                      double* results) {
  constexpr std::size_t kChunks = 4;
  // It takes about 37 / gain rows to forget 53 bits.
  constexpr double kMinDecayPerChunk = 100;
  const std::size_t length = xs.size() / kChunks;
  std::size_t row = 0;
  if (shares.gain * static_cast<double>(length) >= kMinDecayPerChunk) {
    std::array<double, kChunks> guesses{};
    guesses.fill(value);
    for (std::size_t n = 0; n < length; ++n) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < kChunks; ++i) {
        results[(i * length) + n] = guesses[i] = blend(guesses[i], xs[(i * length) + n], shares);
      }
    }
    for (std::size_t first = length; first < kChunks * length; first += length) {
      value = results[first - 1];
      for (row = first; row < first + length; ++row) {
        value = blend(value, xs[row], shares);
        const double guess = std::exchange(results[row], value);
        if (std::bit_cast<std::uint64_t>(guess) == std::bit_cast<std::uint64_t>(value)) break;
      }
    }
    row = kChunks * length;
    value = results[row - 1];
  }
  for (; row < xs.size(); ++row) results[row] = value = blend(value, xs[row], shares);
  return value;
}

}  // namespace stillwell
