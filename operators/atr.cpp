#include "stillwell/operators/atr.hpp"

namespace stillwell {

const Declaration<Atr::Params>& Atr::declaration() {
  static const auto declared =
      Declaration<Params>("atr", "Wilder's average true range, of the inputs high, low and close.")
          .param("window", &Params::window, detail::kWindowRows,
                 "The period of the average, in rows.")
          .input({"high"})
          .input({"low"})
          .input({"close"})
          .output("value", "The average, or missing for the first window rows.")
          .details(
              "The true range is the largest of high - low and their distances from the previous "
              "close. The average starts as the mean of window ranges, and then gives a new range "
              "the weight 1 / window, as TA-Lib's ATR does. A row is missing if any input is, or "
              "is past 1e140 in size. State: 24 bytes.")
          .example({}, 3)
          .example({{"window", 1}}, 3);
  return declared;
}

void Atr::update_columns(State& state, const detail::BatchInput& input,
                         detail::BatchOutput output) const {
  const double* const high = input.numbers[0];
  const double* const low = input.numbers[1];
  const double* const close = input.numbers[2];
  auto* const results = static_cast<double*>(output[0]);
  // Local copies can stay in registers while the outputs are written.
  const Atr op = *this;
  State now = state;
  for (std::size_t row = 0, rows = input.rows; row < rows;) {
    results[row] = op.update(now, {high[row], low[row], close[row]});
    ++row;
    if (now.count <= params().window) continue;
    // Where the low is not above the high, the true range takes fewer instructions.
    const std::size_t first = row;
    for (; row < rows && low[row] <= high[row]; ++row) {
      const double range = std::max(now.close, high[row]) - std::min(now.close, low[row]);
      if (!(range + std::abs(close[row]) < 1e100)) break;  // Leaves a doubtful row to `update`.
      op.average_.blend(now.average, range);
      now.close = close[row];
      results[row] = now.average;
    }
    now.count += static_cast<std::int64_t>(row - first);
  }
  state = now;
}

}  // namespace stillwell
