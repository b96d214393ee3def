#include "gps_modes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace stillwell::detail {
namespace {

constexpr std::size_t kModes = std::tuple_size_v<Gps::Modes>;
constexpr std::size_t kStopped = 0;
constexpr std::size_t kN = kPlaneStates;
constexpr std::size_t kTurn = kN - 1;

/// The parameters of one mode: a kind of motion.
struct MotionModel {
  /// The variance, in m^2/s^2, that the velocity gains in a second: along itself, and across.
  double along;
  double across;
  /// The fraction of a turn's acceleration left after a second. With 0, the vehicle goes straight.
  double turn_kept;
  /// The prior probability.
  double prior;
  /// The transition rate to each other mode, per second.
  std::array<double, kModes> rates;
};

// Chosen for the least error on simulated drives like those of tests/support/drives.py, and
// rounded.
constexpr std::array<MotionModel, kModes> kMotionModels{{
    {0, 0, 0, 0.2, {0, 0, 0.001, 0, 0.008, 0.0002}},                 // Stopped.
    {0.003, 0.007, 0, 0.2, {0.015, 0, 0.003, 0.01, 0.008, 0.0006}},  // Cruising.
    {10, 0.1, 0, 0.1, {0.03, 0.15, 0, 0.07, 0.01, 0.001}},           // Braking or gaining speed.
    {0.4, 0.2, 0.93, 0.2, {0.002, 0.01, 0.03, 0, 0.017, 0.001}},     // Following a bend.
    {25, 15, 0.8, 0.29, {0.005, 0.01, 0.35, 0.08, 0, 0.001}},  // Taking a corner, or pulling away.
    {300, 300, 0, 0.01, {0.04, 0.2, 0.05, 0.15, 0.05, 0}},  // Swerving: a new velocity all at once.
}};

/// The longest step, in seconds, to which the rates apply. Over it, they sum to less than 1.
constexpr double kLongestSwitch = 2;
/// After about this many seconds without a fix, the previous mode says little about the next.
constexpr double kMemory = 20;
/// The variance, in m^2, that the position of a stopped vehicle gains in a second.
constexpr double kStoppedVariance = 0.01;
/// The standard deviation of a new track's velocity, in m/s. An airliner is within the gate.
constexpr double kFirstSpeed = 70;
/// The variance of the acceleration in a turn, in m^2/s^4.
constexpr double kTurnVariance = 6;
/// Below about this speed, in m/s, a vehicle has no meaningful course.
constexpr double kMinSpeed = 1;
/// A floor that lets every mode recover.
constexpr double kLeastProbability = 1e-30;

/// From 0 for a short step to 1 for one in which anything may have happened.
double forgotten(double dt) { return dt * dt / ((dt * dt) + (kMemory * kMemory)); }

double switch_probability(std::size_t from, std::size_t to, double dt) {
  const double seconds = std::min(dt, kLongestSwitch);
  double short_term = kMotionModels[from].rates[to] * seconds;
  if (from == to) {
    short_term = 1;
    for (const double rate : kMotionModels[from].rates) short_term -= rate * seconds;
  }
  return short_term + (forgotten(dt) * (kMotionModels[to].prior - short_term));
}

/// One mode's motion over dt seconds, linearised about its starting estimate.
class Motion {
 public:
  Motion(std::size_t mode, const PlaneGaussian& from, double dt) {
    const MotionModel& model = kMotionModels[mode];
    const std::complex<double> velocity{from.x[2], from.x[3]};
    const double speed = std::sqrt(std::norm(velocity));
    const double variance = from.covariance(2, 2) + from.covariance(3, 3) + (kMinSpeed * kMinSpeed);
    // How far along and across can be told apart, from 0 to 1.
    const double confidence = (1 - forgotten(dt)) * speed * speed / ((speed * speed) + variance);
    const std::complex<double> course = speed > 0 ? velocity / speed : 1;

    // A turn pushes across the course that the vehicle has halfway through the step.
    const double kept = std::pow(model.turn_kept, dt);
    const double lasts = confidence * kept * dt;
    const double angle = from.x[kTurn] * lasts / (speed + kMinSpeed);
    const std::complex<double> push =
        course * lasts * std::polar(1.0, (std::numbers::pi + angle) / 2);
    const bool stops = mode == kStopped;
    for (std::size_t p = 0; p < 2; ++p) {
      const std::size_t v = p + 2;
      F_[(kN * p) + p] = 1;
      F_[(kN * p) + v] = stops ? dt / 2 : dt;
      F_[(kN * v) + v] = stops ? 0 : 1;
      F_[(kN * v) + kTurn] = p == 0 ? push.real() : push.imag();
      F_[(kN * p) + kTurn] = F_[(kN * v) + kTurn] * dt / 2;
    }
    F_[(kN * kTurn) + kTurn] = kept;
    noise_[packed(kTurn, kTurn)] = kTurnVariance * (1 - (kept * kept));

    if (stops) {
      noise_[packed(0, 0)] = noise_[packed(1, 1)] = kStoppedVariance * dt;
    } else {
      const double mean = (model.along + model.across) / 2;
      set_noise(course, std::lerp(mean, model.along, confidence),
                std::lerp(mean, model.across, confidence), dt);
    }
  }

  [[nodiscard]] Step step() const { return {F_.data(), noise_.data()}; }

 private:
  /// The noise's factors are the Kronecker product of the factors for one axis's position and
  /// velocity and the factors for the two axes.
  void set_noise(std::complex<double> course, double along, double across, double dt) {
    const double second = across + ((along - across) * course.imag() * course.imag());
    const double shared = (along - across) * course.real() * course.imag() / second;
    const std::array gained{dt * along * across / second, dt * second};
    // White noise gives 1/12, and a velocity that overshoots the step's average to make up for a
    // slow start. Over a long step the average is the better guess, which 1/4 gives.
    const double stray = dt * dt * (1 + (2 * forgotten(dt))) / 12;
    for (std::size_t p = 0; p < 2; ++p) {
      noise_[packed(p, p)] = gained[p] * stray;
      noise_[packed(p, p + 2)] = dt / 2;
      noise_[packed(p + 2, p + 2)] = gained[p];
    }
    noise_[packed(0, 1)] = noise_[packed(2, 3)] = shared;
    noise_[packed(0, 3)] = shared * dt / 2;
  }

  std::array<double, kN * kN> F_{};
  std::array<double, triangle(kN)> noise_{};
};

PlaneGaussian estimate(const Gps::Mode& mode) { return {kN, mode.x.data(), mode.UD.data()}; }

void subtract(const PlaneState& a, const PlaneState& b, double* out) {
  for (std::size_t i = 0; i < a.size(); ++i) out[i] = a[i] - b[i];
}

/// The IMM mixing step: the current estimate, given that mode `to` holds for the next dt seconds.
Gps::Mode mix(Gps::Modes modes, std::size_t to, double dt) {
  Gps::Mode mixed{.probability = 0};
  for (std::size_t from = 0; from < kModes; ++from) {
    mixed.probability += modes[from].probability *= switch_probability(from, to, dt);
  }
  for (Gps::Mode& mode : modes) mode.probability /= mixed.probability;
  mixed.x = mean_of(modes);
  CovarianceSum<StaticSize<kN>, (kN + 1) * kModes> terms{kN};
  for (const Gps::Mode& mode : modes) {
    estimate(mode).add_to(terms, mode.probability);
    subtract(mode.x, mixed.x, terms.add(mode.probability));
  }
  terms.factor(mixed.UD.data());
  return mixed;
}

void normalise(Gps::Modes& modes) {
  double total = 0;
  for (const Gps::Mode& mode : modes) total += mode.probability;
  for (Gps::Mode& mode : modes) {
    mode.probability = std::max(mode.probability / total, kLeastProbability);
  }
}

void write_backward_step(const Gps::Modes& before, const Gps::Modes& after, double dt,
                         const BackwardStep<double>& back) {
  const PlaneState mean_before = mean_of(before);
  const PlaneState mean_after = mean_of(after);
  CovarianceSum<StaticSize<2 * kN>, ((2 * kN) + 1) * kModes> terms{2 * kN};
  for (std::size_t j = 0; j < kModes; ++j) {
    const PlaneGaussian from = estimate(before[j]);
    from.add_to(terms, before[j].probability, Motion{j, from, dt}.step(), /*whitened=*/false);
    double* const apart = terms.add(before[j].probability);
    subtract(before[j].x, mean_before, apart);
    subtract(after[j].x, mean_after, apart + kN);
  }
  Gaussian<StaticSize<2 * kN>> joint;
  std::ranges::copy(mean_before, joint.x.begin());
  terms.factor(joint.UD.data());
  back.set(joint);
  // Convert the step's input from the whitened b to the later state, which is its mean plus W b.
  for (std::size_t i = 0; i < kN; ++i) {
    double* const row = back.G + (kN * i);
    for (std::size_t j = 0; j < kN; ++j) {
      for (std::size_t k = 0; k < j; ++k) row[j] -= row[k] * joint.UD[packed(kN + k, kN + j)];
      back.offset[i] -= row[j] * mean_after[j];
    }
  }
}

}  // namespace

Gps::Modes initial_modes(double accuracy) {
  Gps::Modes modes;
  for (std::size_t j = 0; j < kModes; ++j) {
    modes[j].probability = kMotionModels[j].prior;
    modes[j].UD[packed(kTurn, kTurn)] = kTurnVariance;
    for (std::size_t p = 0; p < 2; ++p) {
      modes[j].UD[packed(p, p)] = accuracy * accuracy;
      modes[j].UD[packed(p + 2, p + 2)] = j == kStopped ? 0 : kFirstSpeed * kFirstSpeed;
    }
  }
  return modes;
}

void predict_modes(Gps::Modes& modes, double dt, const BackwardStep<double>* back) {
  Gps::Modes mixed;
  for (std::size_t j = 0; j < kModes; ++j) mixed[j] = mix(modes, j, dt);
  normalise(mixed);
  for (std::size_t j = 0; j < kModes; ++j) {
    PlaneGaussian next = estimate(mixed[j]);
    next.predict(Motion{j, next, dt}.step());
    next.store(modes[j].x.data(), modes[j].UD.data());
    modes[j].probability = mixed[j].probability;
  }
  if (back != nullptr) write_backward_step(mixed, modes, dt, *back);
}

ModeUpdate update_modes(const Gps::Modes& modes, std::complex<double> fix, double accuracy) {
  static constexpr PlaneState kFirstAxis{1, 0, 0, 0, 0};
  static constexpr PlaneState kSecondAxis{0, 1, 0, 0, 0};
  Gps::Modes updated = modes;
  std::array<double, kModes> nis{};
  for (std::size_t j = 0; j < kModes; ++j) {
    PlaneGaussian next = estimate(modes[j]);
    const Innovation a = next.update(kFirstAxis.data(), fix.real(), accuracy * accuracy);
    const Innovation b = next.update(kSecondAxis.data(), fix.imag(), accuracy * accuracy);
    next.store(updated[j].x.data(), updated[j].UD.data());
    nis[j] = a.nis + b.nis;
    updated[j].probability /= std::sqrt(a.s * b.s);
  }
  // In two dimensions, the probability of a greater nis is exp(-nis / 2). Subtract the smallest nis
  // so that the terms do not all underflow.
  const double least = std::ranges::min(nis);
  double chance = 0;
  for (std::size_t j = 0; j < kModes; ++j) {
    const double tail = std::exp((least - nis[j]) / 2);
    chance += modes[j].probability * tail;
    updated[j].probability *= tail;
  }
  normalise(updated);
  return {updated, least - (2 * std::log(chance))};
}

PlaneState mean_of(const Gps::Modes& modes) {
  PlaneState mean{};
  for (const Gps::Mode& mode : modes) {
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += mode.probability * mode.x[i];
  }
  return mean;
}

}  // namespace stillwell::detail
