#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/core/look_ahead.hpp"

namespace stillwell {

struct SavgolParams {
  std::optional<std::int64_t> window{};
  std::int64_t order = 2;
  std::int64_t deriv = 0;
  double delta = 1;
};

/// The Savitzky-Golay filter: the least-squares polynomial through the rows around each row.
class Savgol : public detail::BuiltIn<Savgol, SavgolParams> {
 public:
  struct State {
    Ring<double> values;
    /// Rows awaiting a result: all of them until the window first fills, then its newer half.
    Waiting waiting;
    STILLWELL_FIELDS(values, waiting)
  };

  static const Declaration<Params>& declaration();
  explicit Savgol(const Params& params);

  void update(State& state, double x, Time time, const auto& emit) const {
    if (is_missing(x)) {
      detail::pass_missing(*this, state, time, emit);
      return;
    }
    auto& [values, waiting] = state;
    const bool was_full = values.size() == window();
    if (was_full) values.pop_front();
    values.push_back(x, window());
    waiting.add(time, window());
    if (values.size() < window()) return;
    if (!was_full) release_edge(state, window() / 2, emit);
    if (waiting.size() > window() / 2) waiting.release(middle(values), kMissing, emit);
  }

  /// Emits the waiting rows as if the series ended here. The next row starts a new series.
  void flush(State& state, const auto& emit) const {
    release_edge(state, state.waiting.size(), emit);
    state = {};
  }

  [[nodiscard]] std::size_t window_rows() const { return window(); }
  void slide(State& state, std::span<const double> xs, double* results) const;

  void check(const State& state) const;

  /// At higher orders, the polynomials' recurrence loses precision in the shortest windows.
  static constexpr std::size_t kMaxOrder = 15;
  /// One coefficient for each degree.
  using Terms = std::array<double, kMaxOrder + 1>;

 private:
  [[nodiscard]] std::size_t window() const { return weights_.size(); }

  /// Emits the oldest `rows` waiting rows from one polynomial fitted to all the values.
  void release_edge(State& state, std::size_t rows, const auto& emit) const {
    if (rows == 0) return;
    const Terms polynomial = fit(state.values);
    for (; rows > 0; --rows) {
      const std::size_t row = state.values.size() - state.waiting.size();
      state.waiting.release(evaluate(polynomial, state.values, row), kMissing, emit);
    }
  }

  [[nodiscard]] double middle(const Ring<double>& values) const;
  [[nodiscard]] Terms fit(const Ring<double>& values) const;
  [[nodiscard]] double evaluate(const Terms& polynomial, const Ring<double>& values,
                                std::size_t row) const;
  [[nodiscard]] double in_units(double result, const Ring<double>& values) const;

  /// The convolution coefficients for the middle of a full window, oldest first.
  std::vector<double> weights_;
};

}  // namespace stillwell
