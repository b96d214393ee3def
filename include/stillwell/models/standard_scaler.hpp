#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

namespace detail {

/// The running mean and population variance of each feature, by Welford's rule.
struct Scales {
  std::vector<std::int64_t> count;
  std::vector<double> mean;
  std::vector<double> var;
  STILLWELL_FIELDS(count, mean, var)

  static Scales blank(std::size_t features);

  /// 0 while the feature has not varied.
  [[nodiscard]] double standardize(std::size_t i, double x) const {
    return var[i] > 0 ? (x - mean[i]) / std::sqrt(var[i]) : 0;
  }

  void learn(std::size_t i, double x) {
    const auto n = static_cast<double>(++count[i]);
    const double deviation = x - mean[i];
    mean[i] += deviation / n;
    var[i] += ((deviation * (x - mean[i])) - var[i]) / n;
  }

  void check(std::size_t features) const;
};

}  // namespace detail

struct StandardScalerParams {
  std::optional<std::int64_t> n_features{};
  bool with_std = true;
};

/// Standardises each input by the mean and standard deviation of its earlier values.
class StandardScaler : public detail::BuiltIn<StandardScaler, StandardScalerParams> {
 public:
  using Input = Numbers;
  using State = detail::Scales;

  struct Output {
    Components value;
    STILLWELL_FIELDS(value)
  };

  static const Declaration<Params>& declaration();
  explicit StandardScaler(Params params = {}) : OperatorBase(params) {}

  /// Scales, then learns.
  Output update(State& state, Numbers inputs) const;
  void merge(State& into, const State& other) const;

  [[nodiscard]] State initial() const { return detail::Scales::blank(features()); }
  [[nodiscard]] Output missing() const { return {Components{features()}}; }
  [[nodiscard]] Arity arity() const { return {features(), features()}; }
  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const { state.check(features()); }

 private:
  [[nodiscard]] std::size_t features() const {
    return static_cast<std::size_t>(params().n_features.value_or(1));
  }
};

}  // namespace stillwell
