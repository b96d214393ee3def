#include "gps_modes.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace stillwell::detail {
namespace {

constexpr std::size_t kModes = std::tuple_size_v<Gps::Modes>;
constexpr std::size_t kStopped = 0;

/// A kind of motion.
struct Kind {
  /// The variance that each axis of the velocity gains in a second: this, in m^2/s^2, and so much
  /// of the squared speed.
  double noise;
  double noise_by_speed;
  /// Its probability where nothing is known.
  double share;
  /// How often, per second, each other kind follows it.
  std::array<double, kModes> rates;
};

// Chosen for the least error on simulated drives like those of bench/drives.py, and rounded.
constexpr std::array<Kind, kModes> kKinds{{
    {0, 0, 0.2, {0, 0, 0.002, 0.008, 0.0002}},         // Stopped.
    {0.003, 0, 0.15, {0.01, 0, 0.002, 0.035, 0.001}},  // Cruising.
    {0.2, 0, 0.3, {0.005, 0.09, 0, 0.1, 0.001}},       // Easing between manoeuvres.
    {20, 0, 0.34, {0.005, 0.002, 0.42, 0, 0.001}},     // Turning, braking or pulling away.
    {100, 0.7, 0.01, {0.02, 0.1, 0.2, 0.15, 0}},       // Swerving: a new velocity all at once.
}};

/// The rates hold for steps of up to so many seconds, in which they add up to less than 1.
constexpr double kLongestSwitch = 2;
/// After about so many seconds without a fix, the kind of motion before says little.
constexpr double kMemory = 20;
/// The variance, in m^2, that the position of a stopped vehicle gains in a second.
constexpr double kCreep = 0.01;
/// The standard deviation of a new track's velocity, in m/s. An airliner is within the gate.
constexpr double kFirstSpeed = 70;
/// No mode is ruled out for good.
constexpr double kLeastProbability = 1e-30;

/// From 0 for a short step to 1 for one in which anything may have happened.
double forgotten(double dt) { return dt * dt / ((dt * dt) + (kMemory * kMemory)); }

double switch_probability(std::size_t from, std::size_t to, double dt) {
  const double seconds = std::min(dt, kLongestSwitch);
  double soon = kKinds[from].rates[to] * seconds;
  if (from == to) {
    soon = 1;
    for (const double rate : kKinds[from].rates) soon -= rate * seconds;
  }
  return soon + (forgotten(dt) * (kKinds[to].share - soon));
}

/// One mode's motion over dt seconds.
class Motion {
 public:
  Motion(std::size_t mode, const PlaneState& x, double dt) {
    const Kind& kind = kKinds[mode];
    const double gained =
        dt * (kind.noise + (kind.noise_by_speed * ((x[2] * x[2]) + (x[3] * x[3]))));
    // White noise gives 1/12, and a velocity that overshoots the step's average to make up for a
    // slow start. Over a long step the average is the better guess, which 1/4 gives.
    const double stray = gained * dt * dt * (1 + (2 * forgotten(dt))) / 12;
    const bool stops = mode == kStopped;
    for (std::size_t p = 0; p < 2; ++p) {
      const std::size_t v = p + 2;
      F_[(4 * p) + p] = 1;
      F_[(4 * p) + v] = stops ? dt / 2 : dt;
      F_[(4 * v) + v] = stops ? 0 : 1;
      noise_[packed(p, p)] = stops ? kCreep * dt : stray;
      noise_[packed(p, v)] = dt / 2;
      noise_[packed(v, v)] = gained;
    }
  }

  [[nodiscard]] Step step() const { return {F_.data(), noise_.data()}; }

 private:
  std::array<double, 16> F_{};
  std::array<double, triangle(4)> noise_{};
};

PlaneGaussian estimate(const Gps::Mode& mode) { return {4, mode.x.data(), mode.UD.data()}; }

void subtract(const PlaneState& a, const PlaneState& b, double* out) {
  for (std::size_t i = 0; i < a.size(); ++i) out[i] = a[i] - b[i];
}

/// What is known of the vehicle now, if it moves as mode `to` does for the next dt seconds.
Gps::Mode mix(Gps::Modes modes, std::size_t to, double dt) {
  Gps::Mode mixed{.probability = 0};
  for (std::size_t from = 0; from < kModes; ++from) {
    mixed.probability += modes[from].probability *= switch_probability(from, to, dt);
  }
  for (Gps::Mode& mode : modes) mode.probability /= mixed.probability;
  mixed.x = mean_of(modes);
  Spread<Exactly<4>, 5 * kModes> spread{4};
  for (const Gps::Mode& mode : modes) {
    estimate(mode).add_to(spread, mode.probability);
    subtract(mode.x, mixed.x, spread.add(mode.probability));
  }
  spread.factor(mixed.UD.data());
  return mixed;
}

void normalise(Gps::Modes& modes) {
  double total = 0;
  for (const Gps::Mode& mode : modes) total += mode.probability;
  for (Gps::Mode& mode : modes) {
    mode.probability = std::max(mode.probability / total, kLeastProbability);
  }
}

void note_step(const Gps::Modes& before, const Gps::Modes& after, double dt,
               const StepBack<double>& back) {
  const PlaneState mean_before = mean_of(before);
  const PlaneState mean_after = mean_of(after);
  Spread<Exactly<8>, 9 * kModes> spread{8};
  for (std::size_t j = 0; j < kModes; ++j) {
    const Motion motion{j, before[j].x, dt};
    estimate(before[j]).add_to(spread, before[j].probability, motion.step(), /*whitened=*/false);
    double* const apart = spread.add(before[j].probability);
    subtract(before[j].x, mean_before, apart);
    subtract(after[j].x, mean_after, apart + 4);
  }
  Gaussian<Exactly<8>> joint;
  std::ranges::copy(mean_before, joint.x.begin());
  spread.factor(joint.UD.data());
  back.set(joint);
  // The step is to take the later state itself, which is its mean plus W b.
  for (std::size_t i = 0; i < 4; ++i) {
    double* const row = back.G + (4 * i);
    for (std::size_t j = 0; j < 4; ++j) {
      for (std::size_t k = 0; k < j; ++k) row[j] -= row[k] * joint.UD[packed(4 + k, 4 + j)];
      back.offset[i] -= row[j] * mean_after[j];
    }
  }
}

}  // namespace

Gps::Modes first_modes(double accuracy) {
  Gps::Modes modes;
  for (std::size_t j = 0; j < kModes; ++j) {
    modes[j].probability = kKinds[j].share;
    for (std::size_t p = 0; p < 2; ++p) {
      modes[j].UD[packed(p, p)] = accuracy * accuracy;
      modes[j].UD[packed(p + 2, p + 2)] = j == kStopped ? 0 : kFirstSpeed * kFirstSpeed;
    }
  }
  return modes;
}

void predict_modes(Gps::Modes& modes, double dt, const StepBack<double>* back) {
  Gps::Modes mixed;
  for (std::size_t j = 0; j < kModes; ++j) mixed[j] = mix(modes, j, dt);
  normalise(mixed);
  for (std::size_t j = 0; j < kModes; ++j) {
    PlaneGaussian next = estimate(mixed[j]);
    next.predict(Motion{j, next.x, dt}.step());
    next.store(modes[j].x.data(), modes[j].UD.data());
    modes[j].probability = mixed[j].probability;
  }
  if (back != nullptr) note_step(mixed, modes, dt, *back);
}

double update_modes(Gps::Modes& modes, std::complex<double> fix, double accuracy, double gate) {
  static constexpr PlaneState kFirstAxis{1, 0, 0, 0};
  static constexpr PlaneState kSecondAxis{0, 1, 0, 0};
  Gps::Modes updated = modes;
  std::array<double, kModes> nis{};
  for (std::size_t j = 0; j < kModes; ++j) {
    PlaneGaussian next = estimate(modes[j]);
    const Surprise a = next.absorb(kFirstAxis.data(), fix.real(), accuracy * accuracy);
    const Surprise b = next.absorb(kSecondAxis.data(), fix.imag(), accuracy * accuracy);
    next.store(updated[j].x.data(), updated[j].UD.data());
    nis[j] = a.nis + b.nis;
    updated[j].probability /= std::sqrt(a.s * b.s);
  }
  const double least = std::ranges::min(nis);
  if (!(least <= gate)) return least;
  for (std::size_t j = 0; j < kModes; ++j) updated[j].probability *= std::exp((least - nis[j]) / 2);
  normalise(updated);
  modes = updated;
  return least;
}

PlaneState mean_of(const Gps::Modes& modes) {
  PlaneState mean{};
  for (const Gps::Mode& mode : modes) {
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += mode.probability * mode.x[i];
  }
  return mean;
}

}  // namespace stillwell::detail
