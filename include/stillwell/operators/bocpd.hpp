#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/alarm_budget.hpp"
#include "stillwell/operators/long_run_variance.hpp"

namespace stillwell {

struct BocpdParams {
  double hazard = 1e-4;
  double threshold = 0.9;
  std::int64_t min_size = 5;
  double trend = 0.1;
  double outliers = 0.01;
  std::int64_t memory = 250;
  std::int64_t max_runs = 24;
  std::optional<double> false_alarm_rate{};
};

/// Adams and MacKay's Bayesian online change points, for segments that are flat or have a trend.
/// bocpd.cpp states the model.
class Bocpd : public detail::BuiltIn<Bocpd, BocpdParams> {
 public:
  struct Output {
    double score = kMissing;
    Flag alarm{};
    double age = kMissing;
    STILLWELL_FIELDS(score, alarm, age)
  };

  /// The hypothesis that the current segment began `age` rows ago.
  struct Run {
    std::int64_t age = 0;
    double probability = 0;
    /// The probabilities that the segment is flat or has a trend, given this run. Both are stored
    /// because either may be too small to recover as 1 minus the other, and still win later.
    double flat = 1;
    double trend = 0;
    /// Regression of the values on their ages, excluding outliers. Sums are centred on the means.
    std::int64_t count = 1;
    double mean = 0;
    double mean_age = 0;
    double age_squares = 0;
    double products = 0;
    /// Decayed sums of squared innovations of the flat model and the trend model.
    double flat_squares = 0;
    double trend_squares = 0;
    STILLWELL_FIELDS(age, probability, flat, trend, count, mean, mean_age, age_squares, products,
                     flat_squares, trend_squares)

    /// Scratch: this run's predictive density for the current value.
    double density = 0;
  };

  /// The count, mean and sum of squared deviations of recent values.
  struct Spread {
    std::int64_t count = 0;
    double mean = 0;
    double squares = 0;
    /// The smallest non-zero difference between consecutive values, or 0 if there is none. A
    /// `Spread` with no step inherits the step of the `Spread` that it replaces.
    double step = 0;
    STILLWELL_FIELDS(count, mean, squares, step)
  };

  /// The likeliest run's error on one row: its sign, which is less than whole for a small error,
  /// and its innovation in standard deviations.
  struct Error {
    double sign = 0;
    double innovation = 0;
    STILLWELL_FIELDS(sign, innovation)
  };

  struct State {
    /// Oldest first.
    std::vector<Run> runs;
    /// A run younger than this is a change that no alarm has reported.
    std::int64_t unreported = 0;
    /// `spread` scales the prior. `next_spread` replaces it on reaching `memory` values.
    Spread spread;
    Spread next_spread;
    /// The last two values, oldest first.
    std::vector<double> recent;
    /// The newest errors, oldest first. They are learnt from only once no change explains them.
    std::vector<Error> waiting;
    /// Statistics of the errors: the last sign, the mean product of successive signs, and the
    /// fraction of outliers.
    double sign = 0;
    double persistence = 0;
    double outlier_share = 0;
    /// The long-run variances of the innovations, and of their squares.
    detail::Dependence dependence;
    detail::AlarmBudget budget;
    STILLWELL_FIELDS(runs, unreported, spread, next_spread, recent, waiting, sign, persistence,
                     outlier_share, dependence, budget)
  };

  static const Declaration<Params>& declaration();
  explicit Bocpd(Params params = {});

  /// The start counts as a change that has been reported.
  [[nodiscard]] State initial() const {
    State state;
    state.unreported = -params().min_size;
    return state;
  }

  Output update(State& state, double x) const {
    x = std::clamp(x, -kLargest, kLargest);
    learn_spread(state, x);
    weigh_runs(state, x);
    const Output result = report(state);
    state.budget.spend(params().false_alarm_rate, static_cast<bool>(result.alarm));
    prune(state);
    return result;
  }

  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  /// Inputs are clamped to this magnitude so that sums of squares cannot overflow.
  static constexpr double kLargest = 1e120;

  void learn_spread(State& state, double x) const;
  void weigh_runs(State& state, double x) const;
  void learn_error(State& state, Error error, bool outlier) const;
  [[nodiscard]] double threshold(const State& state) const;
  Output report(State& state) const;
  void prune(State& state) const;
};

}  // namespace stillwell
