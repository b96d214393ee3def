#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "gaussian.hpp"
#include "stillwell/models/kalman.hpp"

namespace stillwell::detail {

using AnyGaussian = Gaussian<UpTo<Components::kCapacity>>;

/// A linear filter: its parameters as full matrices whose shapes agree, and what it does with a
/// row. The caller gives each row's step, so that it may depend on the time that has passed.
class KalmanModel {
 public:
  using State = Kalman::State;
  using Output = Kalman::Output;

  /// Throws `UsageError`, in the name of `owner`, for a wrong shape or a covariance that is not
  /// one. Without P0, it is `vagueness` times the largest variance in Q and R.
  KalmanModel(const OperatorInfo& owner, const KalmanParams& params, double vagueness);

  /// The step that F and Q describe.
  [[nodiscard]] Step step() const { return {F_.data(), Q_.data()}; }
  [[nodiscard]] const State& initial() const { return initial_; }
  [[nodiscard]] Output missing() const {
    return {Components{states_}, Components{states_}, Components{sensors_}};
  }
  [[nodiscard]] Arity arity() const { return {sensors_ + controls_, sensors_ + controls_}; }

  /// Whether a row is a step. All are, except those before the first reading of a filter that has
  /// no prior to predict from.
  [[nodiscard]] bool takes(const State& state, Numbers inputs) const {
    return !is_missing(inputs[0]) || !std::ranges::all_of(inputs.first(sensors_), is_missing) ||
           !params_.P0.empty() || state.UD != initial_.UD;
  }
  /// For a row that it takes. It leaves a note for `Smoothed` unless that is null.
  Output update(State& state, const Step& step, const double* inputs, double* note) const {
    return note == nullptr ? (this->*kernel_)(state, step, inputs)
                           : update_and_note(state, step, inputs, note);
  }
  [[nodiscard]] std::size_t note_size() const;
  [[nodiscard]] Output look_back(const State& state, std::span<const double> notes) const;
  /// After each of so many steps.
  [[nodiscard]] std::vector<Kalman::Forecast> forecast(const State& state, Step step,
                                                       std::size_t steps) const;

  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  class Readings;
  using Kernel = Output (KalmanModel::*)(State&, const Step&, const double*) const;
  static constexpr std::size_t kMost = Components::kCapacity;

  [[nodiscard]] const double* sensor(std::size_t i) const { return &H_[i * states_]; }
  [[nodiscard]] double noise(std::size_t i, std::size_t j) const { return R_[(i * sensors_) + j]; }
  [[nodiscard]] AnyGaussian estimate(const State& state) const {
    return {states_, state.x.data(), state.UD.data()};
  }

  static Kernel kernel_for(std::size_t states);
  template <class Size>
  Output filter(State& state, const Step& step, const double* inputs) const;
  template <class Size>
  Gaussian<Size> predict(const State& state, const Step& step, const double* inputs) const;
  /// Stores and reports an estimate, or starts afresh if it has overflowed.
  template <class Size>
  void keep(const Gaussian<Size>& estimate, State& state, Output& out) const;
  void restart(State& state, Output& out) const;
  void coast(State& state, const Step& step, const double* inputs, Output& out) const;
  void add_controls(const double* inputs, double* x) const;
  Output update_and_note(State& state, const Step& step, const double* inputs, double* note) const;

  KalmanParams params_;
  std::size_t states_;
  std::size_t sensors_;
  std::size_t controls_;
  Kernel kernel_ = kernel_for(states_);
  /// Row after row, but for Q, which is packed factors.
  std::vector<double> F_, H_, Q_, R_, B_;
  /// Whether R has anything off its diagonal.
  bool correlated_ = false;
  State initial_;
};

}  // namespace stillwell::detail
