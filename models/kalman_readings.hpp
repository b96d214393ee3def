#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "kalman_model.hpp"

namespace stillwell::detail {

/// The readings present in a row, decorrelated so that they can update the filter one at a time.
/// Sequential updates need no inverse, and stay accurate when P is much larger than R.
class KalmanModel::Readings {
 public:
  struct Reading {
    const double* h;
    double z;
    double variance;
    std::size_t sensor;
  };

  Readings(const KalmanModel& model, const double* z) {
    for (std::size_t i = 0; i < model.sensors_; ++i) {
      if (!is_missing(z[i])) readings_[count_++] = {model.sensor(i), z[i], model.noise(i, i), i};
    }
    if (model.correlated_) decorrelate(model);
  }

  [[nodiscard]] std::span<const Reading> all() const { return {readings_.data(), count_}; }

 private:
  // With R = L D L', the readings L^-1 z have the model L^-1 H and the variances D.
  [[gnu::noinline]] void decorrelate(const KalmanModel& model) {
    std::array<std::array<double, kMaxSize>, kMaxSize> lower;
    const std::size_t n = model.states_;
    for (std::size_t i = 0; i < count_; ++i) {
      Reading& reading = readings_[i];
      std::copy_n(reading.h, n, rows_[i].begin());
      reading.h = rows_[i].data();
      for (std::size_t j = 0; j < i; ++j) {
        const Reading& earlier = readings_[j];
        double shared = model.noise(reading.sensor, earlier.sensor);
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

  std::array<Reading, kMaxSize> readings_;
  std::size_t count_ = 0;
  std::array<std::array<double, kMaxSize>, kMaxSize> rows_;
};

}  // namespace stillwell::detail
