#include "gps_modes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace stillwell::detail {
namespace {

using Lanes = Mixture::Lanes;

constexpr std::size_t kModes = std::tuple_size_v<Gps::Modes>;
constexpr std::size_t kStopped = 0;
constexpr std::size_t kN = kPlaneStates;
constexpr std::size_t kTurn = kN - 1;

using PerMode = std::array<double, kModes>;

// The modes are: stopped, cruising, braking or gaining speed, following a bend, taking a corner or
// pulling away, and swerving to a new velocity all at once. The numbers were chosen for the least
// error on the tracks of tests/support/drives.py and bench/tracks.py, and rounded.

// Over a short step, a vehicle stays in one manoeuvre.

/// The variance, in m^2/s^2, that the velocity gains in a second: along itself, and across.
constexpr PerMode kAlong{0, 0.003, 10, 0.4, 25, 300};
constexpr PerMode kAcross{0, 0.007, 0.1, 0.2, 15, 300};
/// The fraction of a turn's acceleration left after a second. With 0, the vehicle goes straight.
constexpr PerMode kTurnKept{0, 0, 0, 0.93, 0.8, 0};
/// The transition rate, per second, from the row's mode to the column's.
constexpr std::array<PerMode, kModes> kRates{{
    {0, 0, 0.001, 0, 0.008, 0.0002},
    {0.015, 0, 0.003, 0.01, 0.008, 0.0006},
    {0.03, 0.15, 0, 0.07, 0.01, 0.001},
    {0.002, 0.01, 0.03, 0, 0.017, 0.001},
    {0.005, 0.01, 0.35, 0.08, 0, 0.001},
    {0.04, 0.2, 0.05, 0.15, 0.05, 0},
}};
/// The longest step, in seconds, to which the rates apply. Over it, they sum to less than 1.
constexpr double kLongestSwitch = 2;

// A long step outlasts any manoeuvre. The velocity then changes by an amount that depends on the
// vehicle's speed, and little on the length of the step.

/// The length of step, in seconds, at which the two descriptions have equal weight.
constexpr double kManoeuvre = 11;
/// The variance of the change: a constant in m^2/s^2, a multiple of the squared speed, and a drift
/// per second.
constexpr PerMode kChange{0, 0.005, 0.5, 0.5, 180, 300};
constexpr PerMode kRelativeChange{0, 0.0002, 0.06, 0.008, 1, 0.5};
constexpr PerMode kDrift{0, 0.00001, 0.0006, 0.00005, 0.1, 0.3};
/// The probability that a mode outlasts the step. Otherwise the next is drawn from the prior.
constexpr PerMode kPersists{0.9, 0.85, 0.6, 0.3, 0.4, 0.1};
constexpr PerMode kPrior{0.1, 0.06, 0.5, 0.08, 0.23, 0.03};
/// White noise in the acceleration makes the final velocity overshoot the step's average by half of
/// the change. This widens the position's noise over a long step: 2 leaves no overshoot.
constexpr double kLongStray = 1.5;

/// Above about this speed, in m/s, a vehicle seldom comes to a stop within one step.
constexpr double kTooFastToStop = 40;
/// About the longest time, in seconds, in which a vehicle that is found stopped was still braking.
constexpr double kBraking = 3.5;
/// The variance, in m^2, that the position of a stopped vehicle gains in a second, and the most
/// that it gains as a share of a fix's variance.
constexpr double kStoppedVariance = 0.02;
constexpr double kStoppedShare = 0.005;
/// The standard deviation of a new track's velocity, in m/s. An airliner is within the gate.
constexpr PerMode kFirstSpeed{0, 20, 6, 30, 25, 250};
/// The variance of the acceleration in a turn, in m^2/s^4.
constexpr double kTurnVariance = 6;
/// Below about this speed, in m/s, a vehicle has no meaningful course.
constexpr double kMinSpeed = 1;
/// A floor that lets every mode recover.
constexpr double kLeastProbability = 1e-30;
/// A variance that falls below this share of its value in a factorisation is rounding error.
constexpr double kLeastPivot = 1e-13;

constexpr auto kIsMode = [] {
  std::array<PerMode, kModes> identity{};
  for (std::size_t j = 0; j < kModes; ++j) identity[j][j] = 1;
  return identity;
}();

auto lanes(const PerMode& numbers) { return Lanes::Map(numbers.data()); }
Eigen::Index lane(std::size_t mode) { return static_cast<Eigen::Index>(mode); }

constexpr std::size_t symmetric(std::size_t i, std::size_t j) {
  return packed(std::min(i, j), std::max(i, j));
}

/// From 0 for a step much shorter than `scale` to 1 for a much longer one.
double longness(double dt, double scale) { return dt * dt / ((dt * dt) + (scale * scale)); }

/// The probability of each mode after dt seconds in the mode `from`, whose estimate is x.
Lanes transitions(std::size_t from, const PlaneState& x, double dt) {
  const double is_long = longness(dt, kManoeuvre);
  Lanes to = ((1 - is_long) * std::min(dt, kLongestSwitch) * lanes(kRates[from])) +
             (is_long * (1 - kPersists[from]) * lanes(kPrior));
  const double fastness = ((x[2] * x[2]) + (x[3] * x[3])) / (kTooFastToStop * kTooFastToStop);
  to[kStopped] /= 1 + (fastness * fastness * fastness);
  return to + ((1 - to.sum()) * lanes(kIsMode[from]));
}

Lanes normalised(const Lanes& weights) {
  return (weights * (1 / weights.sum())).max(kLeastProbability).min(1);
}

/// x x' + U D U'.
Mixture::Symmetric second_moments(const Mixture::Vector& x, const Mixture::Symmetric& UD) {
  Mixture::Symmetric sum;
  for (std::size_t j = 0; j < kN; ++j) {
    for (std::size_t i = 0; i <= j; ++i) sum[packed(i, j)] = x[i] * x[j];
    sum[packed(j, j)] += UD[packed(j, j)];
    for (std::size_t k = 0; k < j; ++k) {
      const Lanes scaled = UD[packed(k, j)] * UD[packed(j, j)];
      sum[packed(k, j)] += scaled;
      for (std::size_t i = 0; i <= k; ++i) sum[packed(i, k)] += scaled * UD[packed(i, j)];
    }
  }
  return sum;
}

/// Replaces a covariance by its factors U D U'. Returns 1 / D, with 0 where D is 0.
template <class Number>
std::array<Number, kN> factorise(std::array<Number, triangle(kN)>& P) {
  std::array<Number, kN> least;
  std::array<Number, kN> inverse;
  for (std::size_t j = 0; j < kN; ++j) least[j] = kLeastPivot * P[packed(j, j)].abs();
  for (std::size_t j = kN; j-- > 0;) {
    Number& d = P[packed(j, j)];
    d = d.max(least[j]);
    inverse[j] = d / (d.square() + std::numeric_limits<double>::min());
    for (std::size_t k = j; k-- > 0;) {
      const Number u = P[packed(k, j)] * inverse[j];
      for (std::size_t i = 0; i <= k; ++i) P[packed(i, k)] -= u * P[packed(i, j)];
      P[packed(k, j)] = u;
    }
  }
  return inverse;
}

/// Each mode's motion over dt seconds, linearised about its starting estimate.
class Motion {
 public:
  Motion(const Mixture::Vector& x, const Mixture::Symmetric& P, double dt)
      : dt_(dt), is_long_(longness(dt, kManoeuvre)) {
    squared_speed_ = x[2].square() + x[3].square();
    const Lanes speed = squared_speed_.sqrt();
    const Lanes inverse = (speed + 1e-100).inverse();
    course_ = {x[2] * inverse, x[3] * inverse};
    confidence_ = (1 - is_long_) * squared_speed_ /
                  (squared_speed_ + P[packed(2, 2)] + P[packed(3, 3)] + (kMinSpeed * kMinSpeed));
    for (std::size_t j = 0; j < kModes; ++j) {
      turn_kept_[lane(j)] = kTurnKept[j] > 0 || dt == 0 ? std::pow(kTurnKept[j], dt) : 0;
    }
    // A turn pushes across the course that the vehicle has halfway through the step.
    const Lanes lasts = confidence_ * turn_kept_ * dt;
    const Lanes veer = x[kTurn] * lasts / (2 * (speed + kMinSpeed));
    const Lanes size = lasts / (1 + veer.square()).sqrt();
    push_ = {-size * (course_[1] + (veer * course_[0])), size * (course_[0] - (veer * course_[1]))};
    moves_ = 1 - lanes(kIsMode[kStopped]);
    travel_ = (dt * moves_) + ((1 - longness(dt, kBraking)) * dt / 2 * (1 - moves_));
  }

  /// F x.
  [[nodiscard]] Mixture::Vector apply(const Mixture::Vector& x) const {
    Mixture::Vector next;
    for (std::size_t p = 0; p < 2; ++p) {
      const Lanes turned = push_[p] * x[kTurn];
      next[p] = x[p] + (travel_ * x[p + 2]) + (dt_ / 2 * turned);
      next[p + 2] = (moves_ * x[p + 2]) + turned;
    }
    next[kTurn] = turn_kept_ * x[kTurn];
    return next;
  }

  /// The noise is the Kronecker product of one axis's, for position and velocity, and the
  /// covariance of the velocity's change. The receiver's drift adds to every mode's position.
  void add_noise(Mixture::Symmetric& P, double drift, double accuracy) const {
    const double seconds = (1 - is_long_) * (1 - is_long_) * dt_;
    const Lanes along = seconds * lanes(kAlong);
    const Lanes across = seconds * lanes(kAcross);
    const Lanes mean =
        ((along + across) / 2) + (is_long_ * (lanes(kChange) + (dt_ * lanes(kDrift)) +
                                              (squared_speed_ * lanes(kRelativeChange))));
    const Lanes excess = confidence_ * (along - across) / 2;
    const Lanes tilt = excess * (course_[0].square() - course_[1].square());
    const std::array<Lanes, 3> change{mean + tilt, 2 * excess * course_[0] * course_[1],
                                      mean - tilt};
    const double creep = std::min(kStoppedVariance, kStoppedShare * accuracy * accuracy);
    const double stray = dt_ * dt_ * (4 + (kLongStray * is_long_)) / 12;
    for (std::size_t j = 0; j < 2; ++j) {
      for (std::size_t i = 0; i < 2; ++i) P[packed(i, j + 2)] += dt_ / 2 * change[i + j];
      for (std::size_t i = 0; i <= j; ++i) {
        P[packed(i, j)] += stray * change[i + j];
        P[packed(i + 2, j + 2)] += change[i + j];
      }
      P[packed(j, j)] += drift + (creep * dt_ * (1 - moves_));
    }
    P[packed(kTurn, kTurn)] += kTurnVariance * (1 - turn_kept_.square());
  }

 private:
  double dt_;
  double is_long_;
  Lanes squared_speed_;
  std::array<Lanes, 2> course_;
  /// How far along and across can be told apart, from 0 to 1.
  Lanes confidence_;
  Lanes turn_kept_;
  /// The velocity gained for each unit of the turn's acceleration.
  std::array<Lanes, 2> push_;
  /// The seconds for which the starting velocity holds.
  Lanes travel_;
  Lanes moves_;
};

}  // namespace

/// Each mode's innovation y, the inverse of its covariance, and the mode's unnormalised posterior.
struct Mixture::Residual {
  std::array<Lanes, 2> y;
  std::array<Lanes, 3> inverse;
  Lanes posterior;
  FixScore score;
};

Mixture::Mixture(const Gps::Track& track, const Gps::Fix& fix, const BackwardStep<double>* back) {
  Time clock = track.time;
  const double dt = advance_clock(clock, fix.time);
  mix(track.modes, dt);
  const Motion motion{x_, P_, dt};
  // P F', the covariance of the states before and after the step.
  std::array<Vector, kN> cross;
  for (std::size_t i = 0; i < kN; ++i) {
    Vector row;
    for (std::size_t j = 0; j < kN; ++j) row[j] = P_[symmetric(i, j)];
    cross[i] = motion.apply(row);
  }
  for (std::size_t j = 0; j < kN; ++j) {
    Vector column;
    for (std::size_t i = 0; i < kN; ++i) column[i] = cross[i][j];
    column = motion.apply(column);
    for (std::size_t i = 0; i <= j; ++i) P_[packed(i, j)] = column[i];
  }
  motion.add_noise(P_, dt > 0 ? track.drift : 0, fix.accuracy);
  const Vector before = x_;
  x_ = motion.apply(before);
  if (back != nullptr) write_backward_step(before, cross, *back);
}

/// Sets each mode to the current estimate, given that the mode holds for the next dt seconds.
void Mixture::mix(const Gps::Modes& modes, double dt) {
  // Moments are taken about the overall mean, which keeps cancellation small.
  const PlaneState centre = mean_of(modes).x;
  Symmetric UD;
  for (std::size_t m = 0; m < kModes; ++m) {
    for (std::size_t i = 0; i < kN; ++i) x_[i][lane(m)] = modes[m].x[i] - centre[i];
    for (std::size_t k = 0; k < UD.size(); ++k) UD[k][lane(m)] = modes[m].UD[k];
  }
  std::array<Lanes, kModes> weights;
  probability_.setZero();
  for (std::size_t m = 0; m < kModes; ++m) {
    weights[m] = modes[m].probability * transitions(m, modes[m].x, dt);
    probability_ += weights[m];
  }
  const Lanes inverse = probability_.inverse();
  for (Lanes& weight : weights) weight *= inverse;
  const auto mix_lanes = [&](Lanes& values) {
    Lanes sum = values[0] * weights[0];
    for (std::size_t m = 1; m < kModes; ++m) sum += values[lane(m)] * weights[m];
    values = sum;
  };
  P_ = second_moments(x_, UD);
  std::ranges::for_each(x_, mix_lanes);
  std::ranges::for_each(P_, mix_lanes);
  for (std::size_t j = 0; j < kN; ++j) {
    for (std::size_t i = 0; i <= j; ++i) P_[packed(i, j)] -= x_[i] * x_[j];
  }
  for (std::size_t i = 0; i < kN; ++i) x_[i] += centre[i];
}

void Mixture::write_backward_step(const Vector& before, const std::array<Vector, kN>& cross,
                                  const BackwardStep<double>& back) const {
  using Number = Eigen::Array<double, 1, 1>;
  const PlaneState mean_after = mean().x;
  Vector apart;
  std::array<Number, triangle(kN)> UD;
  for (std::size_t j = 0; j < kN; ++j) {
    apart[j] = x_[j] - mean_after[j];
    for (std::size_t i = 0; i <= j; ++i) {
      UD[packed(i, j)][0] = (probability_ * (P_[packed(i, j)] + (apart[i] * apart[j]))).sum();
    }
  }
  const std::array<Number, kN> inverse = factorise(UD);
  // Each row g of the gain solves U D U' g = c, for that row c of the mixture's cross-covariance.
  for (std::size_t i = 0; i < kN; ++i) {
    double offset = (probability_ * before[i]).sum();
    const Lanes from = before[i] - offset;
    PlaneState g;
    for (std::size_t j = kN; j-- > 0;) {
      g[j] = (probability_ * (cross[i][j] + (from * apart[j]))).sum();
      for (std::size_t k = j + 1; k < kN; ++k) g[j] -= UD[packed(j, k)][0] * g[k];
    }
    for (std::size_t j = 0; j < kN; ++j) {
      g[j] *= inverse[j][0];
      for (std::size_t k = 0; k < j; ++k) g[j] -= UD[packed(k, j)][0] * g[k];
      offset -= g[j] * mean_after[j];
    }
    std::ranges::copy(g, back.G + (kN * i));
    back.offset[i] = offset;
  }
}

Mixture::Residual Mixture::residual(std::complex<double> fix, double accuracy) const {
  Residual r;
  r.y = {fix.real() - x_[0], fix.imag() - x_[1]};
  const Lanes first = P_[packed(0, 0)].max(0) + (accuracy * accuracy);
  const Lanes second = P_[packed(1, 1)].max(0) + (accuracy * accuracy);
  const Lanes& shared = P_[packed(0, 1)];
  const Lanes scale =
      ((first * second) - shared.square()).max(kLeastPivot * first * second).inverse();
  r.inverse = {second * scale, -shared * scale, first * scale};
  const Lanes nis = (r.inverse[0] * r.y[0].square()) + (2 * r.inverse[1] * r.y[0] * r.y[1]) +
                    (r.inverse[2] * r.y[1].square());
  // In two dimensions, the probability of a greater nis is exp(-nis / 2). Subtract the smallest nis
  // so that the terms do not all underflow.
  const double least = nis.minCoeff();
  const Lanes tail =
      probability_ * ((least - nis) / 2).max(-200).unaryExpr([](double e) { return std::exp(e); });
  r.posterior = tail * scale.sqrt();
  r.score = {least - (2 * std::log(tail.sum())), least - (2 * std::log(r.posterior.sum()))};
  return r;
}

FixScore Mixture::score(std::complex<double> fix, double accuracy) const {
  return residual(fix, accuracy).score;
}

FixScore Mixture::update(std::complex<double> fix, double accuracy) {
  const Residual r = residual(fix, accuracy);
  probability_ = normalised(r.posterior);
  std::array<Vector, 2> gain;
  for (std::size_t i = 0; i < kN; ++i) {
    for (std::size_t p = 0; p < 2; ++p) {
      gain[p][i] = (P_[symmetric(0, i)] * r.inverse[p]) + (P_[symmetric(1, i)] * r.inverse[p + 1]);
    }
    x_[i] += (gain[0][i] * r.y[0]) + (gain[1][i] * r.y[1]);
  }
  for (std::size_t j = 2; j < kN; ++j) {
    for (std::size_t i = 2; i <= j; ++i) {
      P_[packed(i, j)] -= (gain[0][i] * P_[packed(0, j)]) + (gain[1][i] * P_[packed(1, j)]);
    }
  }
  // The position's rows are K R, which has no cancellation however long the step was.
  for (std::size_t p = 0; p < 2; ++p) {
    for (std::size_t j = p; j < kN; ++j) P_[packed(p, j)] = accuracy * accuracy * gain[p][j];
  }
  return r.score;
}

MeanMotion Mixture::mean() const {
  MeanMotion mean{.stopped = probability_[kStopped]};
  for (std::size_t i = 0; i < kN; ++i) mean.x[i] = (probability_ * x_[i]).sum();
  return mean;
}

void Mixture::store(Gps::Modes& modes, std::complex<double> origin) const {
  Symmetric UD = P_;
  factorise(UD);
  for (std::size_t m = 0; m < kModes; ++m) {
    modes[m].probability = probability_[lane(m)];
    for (std::size_t i = 0; i < kN; ++i) modes[m].x[i] = x_[i][lane(m)];
    for (std::size_t k = 0; k < UD.size(); ++k) modes[m].UD[k] = UD[k][lane(m)];
    modes[m].x[0] -= origin.real();
    modes[m].x[1] -= origin.imag();
  }
}

Gps::Modes initial_modes(double accuracy) {
  Gps::Modes modes;
  for (std::size_t j = 0; j < kModes; ++j) {
    modes[j].probability = kPrior[j];
    modes[j].UD[packed(kTurn, kTurn)] = kTurnVariance;
    for (std::size_t p = 0; p < 2; ++p) {
      modes[j].UD[packed(p, p)] = accuracy * accuracy;
      modes[j].UD[packed(p + 2, p + 2)] = kFirstSpeed[j] * kFirstSpeed[j];
    }
  }
  return modes;
}

MeanMotion mean_of(const Gps::Modes& modes) {
  MeanMotion mean{.stopped = modes[kStopped].probability};
  for (const Gps::Mode& mode : modes) {
    for (std::size_t i = 0; i < kN; ++i) mean.x[i] += mode.probability * mode.x[i];
  }
  return mean;
}

double position_variance(const Gps::Modes& modes) {
  double sum = 0;
  for (const Gps::Mode& mode : modes) {
    const Gaussian<StaticSize<kN>> estimate{kN, mode.x.data(), mode.UD.data()};
    sum += mode.probability * (estimate.covariance(0, 0) + estimate.covariance(1, 1));
  }
  return sum / 2;
}

}  // namespace stillwell::detail
