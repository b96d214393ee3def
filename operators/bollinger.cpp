#include "stillwell/operators/bollinger.hpp"

#include <cmath>
#include <span>

namespace stillwell {

const Declaration<Bollinger::Params>& Bollinger::declaration() {
  static const auto declared =
      declare_options(
          Declaration<Params>("bollinger", "Bollinger bands around a window's mean.")
              .param("window", &Params::window, detail::kWindowRows,
                     "A duration T covers (t - T, t], up to the current row.")
              .evolves(Evolves::Upward)
              .param("deviations", &Params::deviations, at_least(0),
                     "The distance from the middle to each band, in standard deviations.")
              .evolves())
          .output("upper", "The upper band.")
          .output("middle", "The mean.")
          .output("lower", "The lower band.")
          .details(
              "The variance divides by the number of values, as in TA-Lib's BBANDS. A value past "
              "1e140 in size is missing. State: 34 bytes, and 8 a row, or 16 for a duration.")
          .example({})
          .example({{"window", "5s"}, {"deviations", 1.5}});
  return declared;
}

void detail::ShiftedWindow::rebuild() {
  ShiftedSums fresh{.origin = origin};
  double scale = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    fresh.add(values[i], 1);
    scale += std::abs(values[i] - origin);
  }
  // Many times the rounding error that the sums can have gathered.
  const double tolerance = 1e-14 * (0x1p20 + (64 * size()));
  const bool agrees = std::abs(sum - fresh.sum) <= tolerance * scale && wear >= 0 &&
                      std::abs(squares - fresh.squares) <= tolerance * fresh.squares;
  if (!agrees) set(of(values));
}

// Once the whole window is in the input, the values that leave it are read from there.
void Bollinger::update_columns(State& state, const detail::BatchInput& input,
                               detail::BatchOutput output) const {
  const std::span xs{input.numbers[0], input.rows};
  auto* const upper = static_cast<double*>(output[0]);
  auto* const middle = static_cast<double*>(output[1]);
  auto* const lower = static_cast<double*>(output[2]);
  const auto write = [&](std::size_t row, const Output& found) {
    upper[row] = found.upper;
    middle[row] = found.middle;
    lower[row] = found.lower;
  };
  const std::size_t size = capacity();
  const auto n = static_cast<double>(size);
  const double deviations = params().deviations;
  for (std::size_t row = 0, run = 0; row < xs.size();) {
    if (run < size || !takes(xs[row])) {
      run = takes(xs[row]) ? run + 1 : 0;
      write(row, update(state, xs[row], kNoTime));
      ++row;
      continue;
    }
    detail::ShiftedSums sums = state;
    for (; row < xs.size() && takes(xs[row]); ++row) {
      sums.add(xs[row], 1);
      sums.add(xs[row - size], -1);
      if (sums.is_worn(n)) [[unlikely]] {
        sums = detail::ShiftedSums::of(xs.subspan(row + 1 - size, size));
      }
      write(row, bands(sums, n, deviations));
    }
    detail::slide_ring(state.values, xs.first(row));
    state.set(sums);
  }
}

}  // namespace stillwell
