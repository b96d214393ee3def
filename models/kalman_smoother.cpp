// The fixed-lag smoother of a linear filter.
//
// The textbook's gain divides by the predicted covariance, which may be singular. So each row's
// state is written as its filtered mean plus U e, and the smoother steps back from one row's e to
// the last one's. That step comes from filtering the two together, and needs no inverse.

#include <algorithm>
#include <array>

#include "kalman_model.hpp"
#include "kalman_readings.hpp"

namespace stillwell::detail {
namespace {

/// A view of a row's note: the step back from it, its filtered estimate, and its other outputs.
template <class T>
struct Note {
  Note(std::size_t n, T* numbers)
      : back(n, numbers),
        x(numbers + StepBack<T>::size(n)),
        UD(x + n),
        nis(UD + triangle(n)),
        loglik(nis + 1),
        innovation(loglik + 1) {}

  StepBack<T> back;
  T* x;
  T* UD;
  T* nis;
  T* loglik;
  T* innovation;
};

/// The estimate of e where nothing later is known: a mean of 0, and the covariance D.
void whiten(std::size_t n, const double* UD, double* mean, double* factors) {
  std::fill_n(mean, n, 0.0);
  std::fill_n(factors, triangle(n), 0.0);
  for (std::size_t j = 0; j < n; ++j) factors[packed(j, j)] = UD[packed(j, j)];
}

}  // namespace

std::size_t KalmanModel::note_size() const {
  return StepBack<double>::size(states_) + states_ + triangle(states_) + 2 + sensors_;
}

KalmanModel::Output KalmanModel::update_and_note(State& state, const Step& step,
                                                 const double* inputs, double* note) const {
  const std::size_t n = states_;
  const AnyGaussian before = estimate(state);
  const std::int64_t gated = state.gated;
  const Output out = (this->*kernel_)(state, step, inputs);

  Gaussian<UpTo<2 * kMost>> joint{2 * n};
  Uncertainty<UpTo<2 * kMost>, 2 * kMost> spread{2 * n};
  before.add_to(spread, 1, step, /*whitened=*/true);
  spread.factor(joint.UD.data());
  for (std::size_t i = 0; i < n; ++i) {
    joint.x[i] = 0;
    joint.x[n + i] = before.mean_of(step.F + (i * n));
  }
  add_controls(inputs, &joint.x[n]);
  if (const bool was_outlier = state.gated > gated; !was_outlier) {
    const Readings readings{*this, inputs};
    std::array<double, 2 * kMost> h{};
    for (const auto& reading : readings.all()) {
      std::copy_n(reading.h, n, &h[n]);
      joint.absorb(h.data(), reading.z, reading.variance);
    }
  }

  const Note noted{n, note};
  if (!is_missing(out.x[0]) && joint.is_finite()) {
    noted.back.set(joint);
    // The next step back must end at the e that this one starts from, to the last digit of U.
    for (std::size_t j = 0; j < n; ++j) {
      std::copy_n(&joint.UD[packed(n, n + j)], j + 1, &state.UD[packed(0, j)]);
    }
  } else {  // After an overflow, later rows say nothing of earlier ones.
    std::fill_n(noted.back.G, n * n, 0.0);
    whiten(n, before.UD.data(), noted.back.offset, noted.back.noise);
  }
  std::copy_n(out.x.begin(), n, noted.x);
  std::ranges::copy(state.UD, noted.UD);
  *noted.nis = out.nis;
  *noted.loglik = out.loglik;
  std::ranges::copy(out.innovation, noted.innovation);
  return out;
}

KalmanModel::Output KalmanModel::look_back(const State& state,
                                           std::span<const double> notes) const {
  const std::size_t n = states_;
  AnyGaussian e{n};
  whiten(n, state.UD.data(), e.x.data(), e.UD.data());
  for (std::size_t at = notes.size() - note_size(); at > 0; at -= note_size()) {
    StepBack{n, &notes[at]}.apply(e);
  }

  const Note noted{n, notes.data()};
  Output out = missing();
  if (is_missing(noted.x[0])) return out;
  for (std::size_t i = 0; i < n; ++i) {
    std::array<double, kMost> row;  // Of U.
    std::fill_n(row.begin(), i, 0.0);
    row[i] = 1;
    for (std::size_t j = i + 1; j < n; ++j) row[j] = noted.UD[packed(i, j)];
    out.x[i] = noted.x[i] + e.mean_of(row.data());
    out.var[i] = e.variance_of(row.data());
  }
  for (std::size_t i = 0; i < sensors_; ++i) out.innovation[i] = noted.innovation[i];
  out.nis = *noted.nis;
  out.loglik = *noted.loglik;
  return out;
}

}  // namespace stillwell::detail
