#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "gaussian.hpp"
#include "stillwell/models/kalman.hpp"

namespace stillwell::detail {

using AnyGaussian = Gaussian<BoundedSize<Components::kCapacity>>;

/// A linear filter: its validated matrices and its update rule. The caller supplies each row's
/// transition, which may therefore depend on the elapsed time.
class KalmanModel {
 public:
  using State = Kalman::State;
  using Output = Kalman::Output;

  /// Throws `UsageError`, in the name of `owner`, for a wrong shape or an invalid covariance. P0
  /// defaults to `prior_scale` times the largest variance in Q and R.
  KalmanModel(const OperatorInfo& owner, const KalmanParams& params, double prior_scale);

  /// The step that F and Q describe.
  [[nodiscard]] Step step() const { return {F_.data(), Q_.data()}; }
  [[nodiscard]] const State& initial() const { return initial_; }
  [[nodiscard]] Output missing() const {
    return {Components{states_}, Components{states_}, Components{sensors_}};
  }
  [[nodiscard]] Arity arity() const { return {sensors_ + controls_, sensors_ + controls_}; }

  /// Whether a row advances the filter. Without P0, rows before the first reading do not.
  [[nodiscard]] bool accepts(const State& state, Numbers inputs) const {
    return !is_missing(inputs[0]) || !std::ranges::all_of(inputs.first(sensors_), is_missing) ||
           !params_.P0.empty() || state.UD != initial_.UD;
  }
  /// Processes an accepted row. Unless `note` is null, writes a note for `Smoothed` to it.
  Output update(State& state, const Step& step, const double* inputs, double* note) const {
    return note == nullptr ? (this->*kernel_)(state, step, inputs)
                           : update_and_note(state, step, inputs, note);
  }
  [[nodiscard]] std::size_t note_size() const;
  [[nodiscard]] Output smooth(const State& state, std::span<const double> notes) const;
  [[nodiscard]] std::vector<Kalman::Forecast> forecast(const State& state, Step step,
                                                       std::size_t steps) const;

  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  class Readings;
  using Kernel = Output (KalmanModel::*)(State&, const Step&, const double*) const;
  static constexpr std::size_t kMaxSize = Components::kCapacity;

  [[nodiscard]] const double* sensor(std::size_t i) const { return &H_[i * states_]; }
  [[nodiscard]] double noise(std::size_t i, std::size_t j) const { return R_[(i * sensors_) + j]; }
  [[nodiscard]] AnyGaussian estimate(const State& state) const {
    return {states_, state.x.data(), state.UD.data()};
  }

  /// Whether some part of the state is still known only from the default P0.
  [[nodiscard]] bool is_diffuse(const State& state) const;

  static Kernel kernel_for(std::size_t states);
  template <class Size>
  Output filter(State& state, const Step& step, const double* inputs) const;
  template <class Size>
  Gaussian<Size> predict(const State& state, const Step& step, const double* inputs) const;
  /// Stores and reports an estimate, or resets the filter if the estimate has overflowed.
  template <class Size>
  void store_estimate(const Gaussian<Size>& estimate, State& state, Output& out) const;
  void restart(State& state, Output& out) const;
  void predict_only(State& state, const Step& step, const double* inputs, Output& out) const;
  void add_controls(const double* inputs, double* x) const;
  Output update_and_note(State& state, const Step& step, const double* inputs, double* note) const;

  KalmanParams params_;
  std::size_t states_;
  std::size_t sensors_;
  std::size_t controls_;
  Kernel kernel_ = kernel_for(states_);
  /// Row-major, except for Q, which is packed factors.
  std::vector<double> F_, H_, Q_, R_, B_;
  /// Whether R has anything off its diagonal.
  bool correlated_ = false;
  State initial_;
  /// Without P0: the prior's variance, and an innovation's variance above which it may be diffuse.
  double diffuse_prior_ = 0;
  double diffuse_innovation_ = std::numeric_limits<double>::infinity();
};

}  // namespace stillwell::detail
