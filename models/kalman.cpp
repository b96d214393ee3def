#include "stillwell/models/kalman.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include <fmt/format.h>

#include "kalman_model.hpp"

namespace stillwell {
namespace {

using detail::KalmanModel;
using Eigen::Index;

constexpr std::size_t kMost = Components::kCapacity;

/// The sensors that a row has, made independent of each other, so that each can update the filter
/// by itself. That needs no inverse, and stays exact where P dwarfs R.
class Readings {
 public:
  struct Reading {
    const double* h;
    double z;
    double variance;
    Index sensor;
  };

  Readings(const KalmanModel& model, Numbers z) {
    for (Index i = 0; i < model.H.rows(); ++i) {
      const double value = z[static_cast<std::size_t>(i)];
      if (!is_missing(value)) readings_[count_++] = {&model.H(i, 0), value, model.R(i, i), i};
    }
    if (model.correlated) decorrelate(model);
  }

  [[nodiscard]] std::span<const Reading> all() const { return {readings_.data(), count_}; }

 private:
  // With R = L D L', the readings L^-1 z have the model L^-1 H and the variances D.
  void decorrelate(const KalmanModel& model) {
    std::array<std::array<double, kMost>, kMost> lower;
    const std::size_t n = model.states();
    for (std::size_t i = 0; i < count_; ++i) {
      Reading& reading = readings_[i];
      std::copy_n(reading.h, n, rows_[i].begin());
      reading.h = rows_[i].data();
      for (std::size_t j = 0; j < i; ++j) {
        const Reading& earlier = readings_[j];
        double shared = model.R(reading.sensor, earlier.sensor);
        for (std::size_t k = 0; k < j; ++k) {
          shared -= lower[i][k] * lower[j][k] * readings_[k].variance;
        }
        const double factor = lower[i][j] = earlier.variance > 0 ? shared / earlier.variance : 0;
        reading.variance = std::max(0.0, reading.variance - (factor * shared));
        reading.z -= factor * earlier.z;
        for (std::size_t k = 0; k < n; ++k) rows_[i][k] -= factor * earlier.h[k];
      }
    }
  }

  std::array<Reading, kMost> readings_;
  std::size_t count_ = 0;
  std::array<std::array<double, kMost>, kMost> rows_;
};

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

/// The filter for N states. Sizes up to `kMost` live on the stack, and products are lazy: Eigen's
/// blocked products would allocate, and would round by the machine's cache sizes.
template <int N>
class Filter {
  static constexpr int kRoom = N == Eigen::Dynamic ? static_cast<int>(kMost) : N;
  using Vector = Eigen::Matrix<double, N, 1, Eigen::ColMajor, kRoom, 1>;
  using Matrix = Eigen::Matrix<double, N, N, Eigen::RowMajor, kRoom, kRoom>;

 public:
  [[gnu::flatten]] static void run(const KalmanModel& model, Kalman::State& state, Numbers inputs,
                                   const Readings& readings, Kalman::Output& out) {
    const Index n = model.F.rows();
    Filter filter{model, state, inputs.subspan(model.sensors())};
    for (const auto& reading : readings.all()) {
      const auto i = static_cast<std::size_t>(reading.sensor);
      out.innovation[i] = inputs[i] - Vector{vector(&model.H(reading.sensor, 0), n)}.dot(filter.x_);
    }

    Filter updated = filter;
    std::array<double, kMost> variances;
    std::size_t count = 0;
    double nis = 0;
    for (const auto& reading : readings.all()) {
      const auto [y, s] = updated.absorb(reading);
      if (!(s > 0)) continue;
      nis += y * y / s;
      variances[count++] = s;
    }
    if (nis <= model.gate) state.gated = 0;
    const bool ignored = nis > model.gate && state.gated < model.max_gated;
    if (ignored) ++state.gated;
    (ignored ? filter : updated).store(state, out);
    out.nis = nis;
    out.loglik = -0.5 * (nis + log_scale(std::span{variances}.first(count)));
  }

 private:
  static auto vector(const double* data, Index n) { return Eigen::Map<const Vector>(data, n); }
  static auto matrix(const double* data, Index n) { return Eigen::Map<const Matrix>(data, n, n); }

  /// Predicts.
  Filter(const KalmanModel& model, const Kalman::State& state, Numbers controls) {
    const Index n = model.F.rows();
    const auto F = matrix(model.F.data(), n);
    x_ = F.lazyProduct(vector(state.x.data(), n));
    for (std::size_t k = 0; k < controls.size(); ++k) {
      for (Index i = 0; i < n; ++i) x_[i] += model.B(i, static_cast<Index>(k)) * controls[k];
    }
    const Matrix FP = F.lazyProduct(matrix(state.P.data(), n));
    P_ = FP.lazyProduct(F.transpose()) + matrix(model.Q.data(), n);
  }

  /// Joseph's form, P = (I - k h') P (I - k h')' + r k k', as two corrections of rank one.
  /// Returns the reading's innovation and its variance.
  std::pair<double, double> absorb(const Readings::Reading& reading) {
    const Vector h = vector(reading.h, x_.size());
    const Vector Ph = P_.lazyProduct(h);
    const double s = h.dot(Ph) + reading.variance;
    if (!(s > 0)) return {};  // An exact reading of what is already known exactly.
    const double y = reading.z - h.dot(x_);
    const Vector k = Ph / s;
    x_ += k * y;
    P_ -= k.lazyProduct(Ph.transpose());
    const Vector rest = P_.lazyProduct(h);
    P_ -= rest.lazyProduct(k.transpose());
    P_ += (k * reading.variance).lazyProduct(k.transpose());
    return {y, s};
  }

  /// A row that overflows the estimate is not learnt from, so the state stays finite.
  void store(Kalman::State& state, Kalman::Output& out) const {
    const Index n = x_.size();
    if (is_missing(x_.sum() + P_.cwiseAbs().sum())) return;
    Eigen::Map<Vector>(state.x.data(), n) = x_;
    Eigen::Map<Matrix> P(state.P.data(), n, n);
    P = (P_ / 2) + (P_.transpose() / 2);
    for (Index i = 0; i < n; ++i) {
      if (P(i, i) < 0) P(i, i) = 0;
      out.x[static_cast<std::size_t>(i)] = x_[i];
      out.var[static_cast<std::size_t>(i)] = P(i, i);
    }
  }

  Vector x_;
  Matrix P_;
};

auto* filter_for(std::size_t states) {
  switch (states) {
    case 1:
      return &Filter<1>::run;
    case 2:
      return &Filter<2>::run;
    case 3:
      return &Filter<3>::run;
    case 4:
      return &Filter<4>::run;
    case 6:
      return &Filter<6>::run;
    default:
      return &Filter<Eigen::Dynamic>::run;
  }
}

Value rows(std::initializer_list<std::initializer_list<double>> numbers) {
  return detail::to_value(Array{numbers});
}

}  // namespace

const Declaration<Kalman::Params>& Kalman::declaration() {
  static const auto declared =
      Declaration<Params>("kalman", "The linear Kalman filter.")
          .param("F", &Params::F, "The step from one row's state to the next.")
          .param("H", &Params::H, "What each sensor reads of the state. A list is one sensor.")
          .param("Q", &Params::Q, "The covariance of a step's noise.")
          .param("R", &Params::R, "The covariance of the sensors' noise.")
          .param("x0", &Params::x0, "The state before the first step.")
          .param("P0", &Params::P0,
                 "Its covariance. Unless given, 1e9 times the largest variance in Q and R.")
          .param("B", &Params::B, "What each control input adds to a step.")
          .param("gate", &Params::gate, above(0),
                 "A row whose nis is above this is an outlier: the filter steps, but ignores it.")
          .param("max_gated", &Params::max_gated, at_least(1),
                 "After so many outliers in a row the change is real, and the gate stays open "
                 "until a row passes it. Without P0, it also starts open.")
          .output("x", "The estimate of each state.")
          .output("var", "Its variance.")
          .output("innovation", "Each reading less its prediction.")
          .output("nis", "The normalised innovation squared: chi-squared if the model is right.")
          .output("loglik", "The log-likelihood of the row's readings.")
          .details(
              "The inputs are one column for each row of H, then one for each column of B. Where "
              "an output has several numbers, they are x0, x1 and so on. A number in place of a "
              "matrix is that multiple of the identity, and a list is a diagonal, so numbers alone "
              "give a local level. Each row predicts and then updates, as in FilterPy, in Joseph's "
              "form and from the sensors that are present. A row with no sensor, or without a "
              "control input, is missing. With several states, the first variances lose as many "
              "digits as P0 has over R, so leave P0 out rather than make it huge. Up to 64 states "
              "and 64 sensors. State: 8 (1 + n + n * n) bytes for n states.")
          .example({{"Q", 0.01}, {"R", 1}})
          .example({{"F", rows({{1, 0, 1, 0}, {0, 1, 0, 1}, {0, 0, 1, 0}, {0, 0, 0, 1}})},
                    {"H", rows({{1, 0, 0, 0}, {0, 1, 0, 0}})},
                    {"Q", 0.01},
                    {"P0", 100}},
                   2)
          .example({{"F", Value::list({0.9, 0.8, 0.7, 0.6, 0.5})},
                    {"H", rows({{1, 1, 0, 0, 1}, {0, 1, 1, 1, 0}})},
                    {"R", rows({{1, 0.5}, {0.5, 2}})},
                    {"B", Value::list({1, 0, 0, 0, 1})},
                    {"gate", 9}},
                   3);
  return declared;
}

Kalman::Kalman(Params params)
    : OperatorBase(std::move(params)), model_(std::make_shared<KalmanModel>(this->params())) {}

Kalman::Output Kalman::update(State& state, Numbers inputs) const {
  if (inputs.size() != arity().least) {
    refuse(fmt::format("expected {} inputs, found {}", arity().least, inputs.size()));
  }
  Output out = missing();
  const Readings readings{*model_, inputs};
  if (!readings.all().empty() &&
      std::ranges::none_of(inputs.subspan(model_->sensors()), is_missing)) {
    filter_for(model_->states())(*model_, state, inputs, readings, out);
  }
  return out;
}

Kalman::State Kalman::initial() const {
  const auto numbers = [](const detail::RowMatrix& matrix) {
    return std::vector<double>(matrix.data(), matrix.data() + matrix.size());
  };
  return {numbers(model_->x0), numbers(model_->P0), params().P0.empty() ? params().max_gated : 0};
}

Kalman::Output Kalman::missing() const {
  return {Components{model_->states()}, Components{model_->states()},
          Components{model_->sensors()}};
}

Arity Kalman::arity() const {
  const std::size_t inputs = model_->sensors() + model_->controls();
  return {inputs, inputs};
}

void Kalman::check(const State& state) const {
  const std::size_t n = model_->states();
  require(state.gated >= 0, "gated must not be negative");
  require(state.x.size() == n && state.P.size() == n * n, "x and P must have the model's size");
  require(std::ranges::none_of(state.x, is_missing) && std::ranges::none_of(state.P, is_missing),
          "x and P must be finite");
  for (std::size_t i = 0; i < n; ++i) {
    require(state.P[(i * n) + i] >= 0, "no variance in P may be negative");
    for (std::size_t j = 0; j < i; ++j) {
      require(state.P[(i * n) + j] == state.P[(j * n) + i], "P must be symmetric");
    }
  }
}

}  // namespace stillwell
