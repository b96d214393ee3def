#pragma once

#include <cstdint>

#include "stillwell/core/chain.hpp"

namespace stillwell {

enum class MetricsTask : std::uint8_t { Regression, Classification };

struct MetricsParams {
  MetricsTask task = MetricsTask::Regression;
  double forgetting = 1;
};

/// Running quality metrics of a model's predictions. The only feature is the prediction.
class Metrics : public detail::BuiltIn<Metrics, MetricsParams> {
 public:
  using Input = Observation;

  /// The first three are for regression and the others for classification.
  struct Output {
    double mae = kMissing;
    double rmse = kMissing;
    double r2 = kMissing;
    double accuracy = kMissing;
    double log_loss = kMissing;
    STILLWELL_FIELDS(mae, rmse, r2, accuracy, log_loss)
  };

  /// Weighted sums over the rows so far. Those of the other task stay 0.
  struct State {
    double count = 0;
    double absolute_errors = 0;
    double squared_errors = 0;
    /// The targets' mean, and the sum of their squared deviations from it.
    double target_mean = 0;
    double target_squares = 0;
    double correct = 0;
    double log_losses = 0;
    STILLWELL_FIELDS(count, absolute_errors, squared_errors, target_mean, target_squares, correct,
                     log_losses)
  };

  static const Declaration<Params>& declaration();
  explicit Metrics(Params params = {}) : OperatorBase(params) {}

  /// The metrics with this row included.
  Output update(State& state, const Observation& row) const;

  [[nodiscard]] Output current(const State& state) const;

  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;
};

}  // namespace stillwell
