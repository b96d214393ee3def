#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/models/smoothed.hpp"

namespace stillwell {

struct GpsParams {
  std::int64_t lag = 0;
  std::optional<double> accuracy{};
  double gate = 25;
  std::optional<double> max_speed{};
  std::optional<bool> distance{};
};

/// Tracks a vehicle from noisy fixes: latitude, longitude and, optionally, accuracy.
///
/// It is an interacting multiple model filter. Six Kalman filters each assume one kind of motion,
/// from standing still to a sudden turn. Each row mixes them by their transition probabilities,
/// predicts and updates each, and weights them by the likelihood of the fix. A surprising fix is
/// held back until the next one shows whether it was real.
///
/// The filters work in metres, in a plane tangent to the Earth that moves with the estimate, so
/// neither a pole nor longitude 180 is special.
class Gps : public detail::BuiltIn<Gps, GpsParams> {
 public:
  using Input = Numbers;
  using LookAhead = Smoothed<Gps>;

  struct Forecast {
    double lat = kMissing;
    double lon = kMissing;
    double speed = kMissing;
    double heading = kMissing;
    STILLWELL_FIELDS(lat, lon, speed, heading)
  };

  struct Output : Forecast {
    Flag outlier{};
    /// One number if `distance` is set, and otherwise none.
    Components distance;
    STILLWELL_FIELDS(lat, lon, speed, heading, outlier, distance)
  };

  /// One kind of motion's estimate: a position and a velocity in the plane, the acceleration to the
  /// right of that velocity, and their covariance as in `Kalman::State`.
  struct Mode {
    double probability = 1;
    std::array<double, 5> x{};
    std::array<double, 15> UD{};
    STILLWELL_FIELDS(probability, x, UD)
  };
  using Modes = std::array<Mode, 6>;

  struct Fix {
    double lat = 0;
    double lon = 0;
    double accuracy = 1;
    Time time = kNoTime;
    STILLWELL_FIELDS(lat, lon, accuracy, time)
  };

  /// Averages over the steps between fixes at rest, in m^2 along each axis.
  struct Steps {
    double variance = 0;
    /// The part of the variance that the next step does not take back, and motion does not explain.
    double lasting = 0;
    std::int64_t samples = 0;
    /// The mean of the last few steps, at rest or not, in geocentric metres.
    std::array<double, 3> course{};
    STILLWELL_FIELDS(variance, lasting, samples, course)
  };

  /// The noise estimated from the fixes that came without an accuracy.
  struct Noise {
    double accuracy = 5;
    /// The number of samples behind the estimate, capped at the averaging length.
    std::int64_t samples = 0;
    std::array<Fix, 3> recent{};
    /// The share of the recent fixes that scattered more than they travelled.
    double aimless = 0.35;
    /// A decaying peak of the metres by which the recent fixes miss a smooth curve.
    std::optional<double> roughness;
    Steps steps;
    STILLWELL_FIELDS(accuracy, samples, recent, aimless, roughness, steps)
  };

  struct Track {
    double lat = 0;
    double lon = 0;
    /// Where the plane's first axis points, in degrees from north. The second is to its right.
    double axis = 0;
    /// The last heading at which the vehicle was almost certainly moving.
    double heading = 0;
    /// The time of the last fix applied to the modes. Missing until the first fix.
    Time time = kNoTime;
    /// Whether a second fix has agreed with the track's first.
    bool confirmed = false;
    /// The number of consecutive fixes not applied to the modes, and the newest two of them.
    std::int64_t outliers = 0;
    std::array<Fix, 2> doubted{};
    Modes modes{};
    /// The variance, in m^2, that the receiver's drift adds to the position between two fixes.
    double drift = 0;
    STILLWELL_FIELDS(lat, lon, axis, heading, time, confirmed, outliers, doubted, modes, drift)
  };

  /// The distance travelled up to a place on the track.
  struct Odometer {
    double metres = 0;
    double lat = 0;
    double lon = 0;
    /// Whether the vehicle has stopped since it was at that place.
    bool parked = true;
    /// The metres covered since that place or the last stop, by the speed.
    double path = 0;
    /// The time up to which `path` is counted.
    Time time = kNoTime;
    STILLWELL_FIELDS(metres, lat, lon, parked, path, time)
  };

  struct State : Track {
    Noise noise;
    Odometer odometer;
    STILLWELL_FIELDS(lat, lon, axis, heading, time, confirmed, outliers, doubted, modes, drift,
                     noise, odometer)
  };

  static const Declaration<Params>& declaration();
  explicit Gps(Params params = {}) : OperatorBase(params) {}

  Output update(State& state, Numbers inputs, Time time, double* note = nullptr) const;
  /// Extrapolates in a straight line at the current speed. Missing before the first fix.
  [[nodiscard]] std::vector<Forecast> forecast(const State& state, Extent horizon) const;

  [[nodiscard]] Output missing() const;
  [[nodiscard]] Arity arity() const { return {2, 3}; }
  [[nodiscard]] bool needs_time() const { return true; }
  [[nodiscard]] bool looks_ahead() const { return params().lag > 0; }
  [[nodiscard]] Time clock(const State& state) const {
    return state.outliers > 0 ? state.doubted.back().time : state.time;
  }
  /// `speed`, and `stopped`: the probability that the vehicle stands still.
  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  friend LookAhead;
  [[nodiscard]] static bool accepts(const State& state, Numbers inputs);
  [[nodiscard]] std::size_t note_size() const;
  [[nodiscard]] Output smooth(const State& state, std::span<const double> notes) const;
};

}  // namespace stillwell
