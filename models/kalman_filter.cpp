// The predict and update steps of a linear filter.

#include <cmath>
#include <numbers>
#include <utility>

#include "kalman_readings.hpp"

namespace stillwell::detail {
namespace {

/// The sum of log(2 pi s), with one logarithm for as many variances as a product can hold.
double log_scale(std::span<const double> variances) {
  double sum = 0;
  double product = 1;
  for (const double s : variances) {
    const double factor = 2 * std::numbers::pi * s;
    if (!std::isnormal(product * factor)) sum += std::log(std::exchange(product, 1));
    product *= factor;
  }
  return sum + std::log(product);
}

template <class Size>
void report(const Gaussian<Size>& estimate, Components& x, Components& var) {
  for (std::size_t i = 0; i < estimate.n; ++i) {
    x[i] = estimate.x[i];
    var[i] = estimate.covariance(i, i);
  }
}

}  // namespace

void KalmanModel::add_controls(const double* inputs, double* x) const {
  for (std::size_t k = 0; k < controls_; ++k) {
    if (is_missing(inputs[sensors_ + k])) continue;
    for (std::size_t i = 0; i < states_; ++i) {
      x[i] += B_[(i * controls_) + k] * inputs[sensors_ + k];
    }
  }
}

template <class Size>
Gaussian<Size> KalmanModel::predict(const State& state, const Step& step,
                                    const double* inputs) const {
  Gaussian<Size> next{states_, state.x.data(), state.UD.data()};
  next.predict(step);
  add_controls(inputs, next.x.data());
  return next;
}

[[gnu::noinline]] void KalmanModel::restart(State& state, Output& out) const {
  state = initial_;
  out = missing();
}

template <class Size>
void KalmanModel::store_estimate(const Gaussian<Size>& estimate, State& state, Output& out) const {
  if (estimate.is_finite()) [[likely]] {
    report(estimate, out.x, out.var);
    estimate.store(state.x.data(), state.UD.data());
  } else {
    restart(state, out);
  }
}

/// Predicts without updating, for an outlier or a row with no reading. Repeating the prediction
/// here saves every other row a copy.
[[gnu::noinline]] void KalmanModel::predict_only(State& state, const Step& step,
                                                 const double* inputs, Output& out) const {
  store_estimate(predict<BoundedSize<kMaxSize>>(state, step, inputs), state, out);
}

[[gnu::noinline]] bool KalmanModel::is_diffuse(const State& state) const {
  const AnyGaussian before = estimate(state);
  for (std::size_t i = 0; i < states_; ++i) {
    if (before.covariance(i, i) > 1e-6 * diffuse_prior_) return true;
  }
  return false;
}

template <class Size>
[[gnu::flatten]] KalmanModel::Output KalmanModel::filter(State& state, const Step& step,
                                                         const double* inputs) const {
  // This tells the compiler the size of the outputs.
  if (states_ != Size{states_}) __builtin_unreachable();
  Output out = missing();
  const Readings readings{*this, inputs};
  if (readings.all().empty()) [[unlikely]] {
    predict_only(state, step, inputs, out);
    return out;
  }
  Gaussian<Size> now = predict<Size>(state, step, inputs);
  for (const auto& reading : readings.all()) {
    const std::size_t i = reading.sensor;
    out.innovation[i] = inputs[i] - now.mean_of(sensor(i));
  }

  std::array<double, kMaxSize> variances;
  std::size_t count = 0;
  double nis = 0;
  double counted_nis = 0;
  for (const auto& reading : readings.all()) {
    const Innovation innovation = now.update(reading.h, reading.z, reading.variance);
    nis += innovation.nis;
    // A reading that the default prior absorbs has no likelihood of its own.
    if (innovation.s > diffuse_innovation_ && is_diffuse(state)) [[unlikely]] {
      continue;
    }
    counted_nis += innovation.nis;
    if (innovation.s > 0) variances[count++] = innovation.s;
  }
  if (is_gated(params_, nis, state.gated)) [[unlikely]] {
    predict_only(state, step, inputs, out);
  } else {
    store_estimate(now, state, out);
  }
  if (!is_missing(out.x[0])) [[likely]] {
    out.nis = nis;
    out.loglik = 0 - (0.5 * (counted_nis + log_scale(std::span{variances}.first(count))));
  }
  return out;
}

KalmanModel::Kernel KalmanModel::kernel_for(std::size_t states) {
  if (states == 1) return &KalmanModel::filter<StaticSize<1>>;
  if (states == 2) return &KalmanModel::filter<StaticSize<2>>;
  if (states == 3) return &KalmanModel::filter<StaticSize<3>>;
  if (states == 4) return &KalmanModel::filter<StaticSize<4>>;
  if (states == 6) return &KalmanModel::filter<StaticSize<6>>;
  return &KalmanModel::filter<BoundedSize<kMaxSize>>;
}

std::vector<Kalman::Forecast> KalmanModel::forecast(const State& state, Step step,
                                                    std::size_t steps) const {
  std::vector<Kalman::Forecast> results(steps, {Components{states_}, Components{states_},
                                                Components{sensors_}, Components{sensors_}});
  AnyGaussian ahead = estimate(state);
  for (Kalman::Forecast& result : results) {
    ahead.predict(step);
    report(ahead, result.x, result.var);
    for (std::size_t i = 0; i < sensors_; ++i) {
      result.z[i] = ahead.mean_of(sensor(i));
      result.z_var[i] = ahead.variance_of(sensor(i)) + noise(i, i);
    }
  }
  return results;
}

Value KalmanModel::derived(const State& state) const {
  const AnyGaussian now = estimate(state);
  Value::List P;
  for (std::size_t i = 0; i < states_; ++i) {
    for (std::size_t j = 0; j < states_; ++j) {
      P.emplace_back(now.covariance(std::min(i, j), std::max(i, j)));
    }
  }
  return Value::object({{"P", std::move(P)}});
}

void KalmanModel::check(const State& state) const {
  require(state.gated >= 0, "gated must not be negative");
  require(is_estimate(states_, state.x, state.UD),
          "x and UD must be finite and of the model's size, with no negative variance in D, so "
          "that the covariance is positive semi-definite");
}

}  // namespace stillwell::detail
