#include "stillwell/operators/bollinger.hpp"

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
              "The variance divides by the number of values, as in TA-Lib's BBANDS. State: 8 bytes "
              "a row, or 16 for a duration, and 24 more in memory.")
          .example({})
          .example({{"window", "5s"}, {"deviations", 1.5}});
  return declared;
}

void Bollinger::update_columns(State& state, const detail::BatchInput& input,
                               detail::BatchOutput output) const {
  const std::span xs{input.numbers[0], input.rows};
  const bool is_complete = std::ranges::none_of(xs, [](double x) { return is_missing(x); });
  auto* const upper = static_cast<double*>(output[0]);
  auto* const middle = static_cast<double*>(output[1]);
  auto* const lower = static_cast<double*>(output[2]);
  const double deviations = params().deviations;
  // A block stays in the cache between its three passes.
  const std::size_t block = std::max<std::size_t>(4096, 16 * capacity());
  for (std::size_t row = 0; row < xs.size();) {
    const std::span rest = xs.subspan(row, std::min(block, xs.size() - row));
    if (!is_complete || row < capacity() || !state.can_slide(rest.size())) {
      const Output bands = step(*this, state, xs[row], kNoTime);
      upper[row] = bands.upper;
      middle[row] = bands.middle;
      lower[row++] = bands.lower;
      continue;
    }
    const std::size_t taken = state.slide(*this, rest, lower + row);
    detail::slide_cycles({detail::Statistic::Kind::Mean}, capacity() - 1, rest.first(taken),
                         middle + row);
    for (const std::size_t end = row + taken; row < end; ++row) {
      const double width = deviations * lower[row];
      upper[row] = middle[row] + width;
      lower[row] = middle[row] - width;
    }
  }
}

}  // namespace stillwell
