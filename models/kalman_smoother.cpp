// The fixed-lag smoother of a linear filter.
//
// The textbook gain divides by the predicted covariance, which may be singular. So each row's state
// is written as its filtered mean plus U e, and the smoother steps back from one row's e to the
// previous row's. That step comes from filtering the two jointly, and needs no inverse.

#include "kalman_readings.hpp"

namespace stillwell::detail {
namespace {

/// A view of a row's note: its backward step, its filtered estimate, and its other outputs.
template <class T>
struct Note {
  Note(std::size_t n, T* numbers)
      : back(n, numbers),
        x(numbers + BackwardStep<T>::size(n)),
        UD(x + n),
        nis(UD + triangle(n)),
        loglik(nis + 1),
        innovation(loglik + 1) {}

  BackwardStep<T> back;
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
  return BackwardStep<double>::size(states_) + states_ + triangle(states_) + 2 + sensors_;
}

KalmanModel::Output KalmanModel::update_and_note(State& state, const Step& step,
                                                 const double* inputs, double* note) const {
  const std::size_t n = states_;
  const AnyGaussian before = estimate(state);
  const std::int64_t gated = state.gated;
  const Output out = (this->*kernel_)(state, step, inputs);

  Gaussian<BoundedSize<2 * kMaxSize>> joint{2 * n};
  CovarianceSum<BoundedSize<2 * kMaxSize>, 2 * kMaxSize> terms{2 * n};
  before.add_to(terms, 1, step, /*whitened=*/true);
  terms.factor(joint.UD.data());
  for (std::size_t i = 0; i < n; ++i) {
    joint.x[i] = 0;
    joint.x[n + i] = before.mean_of(step.F + (i * n));
  }
  add_controls(inputs, &joint.x[n]);
  if (const bool was_outlier = state.gated > gated; !was_outlier) {
    const Readings readings{*this, inputs};
    std::array<double, 2 * kMaxSize> h{};
    for (const auto& reading : readings.all()) {
      std::copy_n(reading.h, n, &h[n]);
      joint.update(h.data(), reading.z, reading.variance);
    }
  }

  const Note noted{n, note};
  if (!is_missing(out.x[0]) && joint.is_finite()) {
    noted.back.set(joint);
    // The next backward step must end at the e that this one starts from, so copy U exactly.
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

KalmanModel::Output KalmanModel::smooth(const State& state, std::span<const double> notes) const {
  const std::size_t n = states_;
  AnyGaussian e{n};
  whiten(n, state.UD.data(), e.x.data(), e.UD.data());
  for (std::size_t at = notes.size() - note_size(); at > 0; at -= note_size()) {
    BackwardStep{n, &notes[at]}.apply(e);
  }

  const Note noted{n, notes.data()};
  Output out = missing();
  if (is_missing(noted.x[0])) return out;
  for (std::size_t i = 0; i < n; ++i) {
    std::array<double, kMaxSize> row;  // Of U.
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
