#include "stillwell/operators/macd.hpp"

namespace stillwell {

const Declaration<Macd::Params>& Macd::declaration() {
  static const auto declared =
      Declaration<Params>("macd", "Moving average convergence/divergence.")
          .param("fast", &Params::fast, detail::kWindowRows,
                 "The span of the fast average, in rows.")
          .param("slow", &Params::slow, detail::kWindowRows, "The span of the slow average.")
          .param("signal", &Params::signal, detail::kWindowRows, "The span of the signal line.")
          .output("macd", "The fast exponential average minus the slow one.")
          .output("signal", "The exponential average of macd.")
          .output("histogram", "macd minus signal.")
          .details(
              "As in TA-Lib's MACD, each average starts as a plain mean, and all outputs are "
              "missing for the first slow + signal - 2 values. A value past 1e140 in size is "
              "missing. State: 32 bytes.")
          .example({})
          .example({{"fast", 2}, {"slow", 5}, {"signal", 1}});
  return declared;
}

void Macd::update_columns(State& state, const detail::BatchInput& input,
                          detail::BatchOutput output) const {
  const double* const xs = input.numbers[0];
  auto* const macds = static_cast<double*>(output[0]);
  auto* const signals = static_cast<double*>(output[1]);
  auto* const histograms = static_cast<double*>(output[2]);
  // Local copies can stay in registers while the outputs are written.
  const Macd op = *this;
  State now = state;
  const std::size_t rows = input.rows;
  const auto write = [&](std::size_t row, const Output& lines) {
    macds[row] = lines.macd;
    signals[row] = lines.signal;
    histograms[row] = lines.histogram;
  };
  for (std::size_t row = 0; row < rows;) {
    write(row, op.update(now, xs[row]));
    ++row;
    if (now.count < params().slow + params().signal) continue;
    for (; row < rows && detail::is_price(xs[row]); ++row, ++now.count) {
      op.slow_.blend(now.slow, xs[row]);
      op.fast_.blend(now.fast, xs[row]);
      const double macd = now.fast - now.slow;
      op.signal_.blend(now.signal, macd);
      write(row, {macd, now.signal, macd - now.signal});
    }
  }
  state = now;
}

}  // namespace stillwell
