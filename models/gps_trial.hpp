#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>

#include "gps_modes.hpp"
#include "gps_plane.hpp"
#include "stillwell/models/gps.hpp"

// How `gps` tells a wild fix from a manoeuvre: it tries each explanation, and keeps the one that
// predicts the next fix best. This is multiple hypothesis tracking, with a depth of one fix.

namespace stillwell::detail::gps {

/// A fix is far if it is this many standard deviations from the prediction.
inline constexpr double kFar = 15;
/// Noise moves a fix by less than this many standard deviations.
inline constexpr double kNoiseReach = 5;
/// The stored heading is updated only while the probability of being stopped is below this.
inline constexpr double kSurelyMoving = 0.02;

inline Plane plane(const Gps::Track& track) { return {track.lat, track.lon, track.axis}; }
inline Plane::Point position(const PlaneState& x) { return {x[0], x[1]}; }
inline Plane::Point velocity(const PlaneState& x) { return {x[2], x[3]}; }

inline double seconds_between(Time from, Time to) { return advance_clock(from, to); }

inline Gps::Track start(const Gps::Fix& fix) {
  return {.lat = fix.lat,
          .lon = Plane::wrapped(fix.lon),
          .time = fix.time,
          .modes = initial_modes(fix.accuracy)};
}

/// A track as it would be if it took a fix.
struct Trial {
  Trial(const Gps::Track& track, const Gps::Fix& fix, const GpsParams& params,
        const BackwardStep<double>* back = nullptr)
      : time(fix.time),
        point(plane(track).project(fix.lat, fix.lon)),
        modes(track.modes, seconds_between(track.time, time), back),
        predicted(modes.mean()),
        score(modes.update(point, fix.accuracy)),
        is_far(Plane::length(innovation()) > kFar * fix.accuracy) {
    if (!params.max_speed) return;
    const double variance = (fix.accuracy * fix.accuracy) + position_variance(track.modes);
    is_too_fast = Plane::length(point) > (*params.max_speed * seconds_between(track.time, time)) +
                                             (kNoiseReach * std::sqrt(variance));
    if (is_too_fast) score.surprise = score.deviance = std::numeric_limits<double>::infinity();
  }

  /// Updates the track, whose plane moves to the new estimate. Returns the plane's shift.
  Plane::Point apply(Gps::Track& track) const {
    const MeanMotion mean = modes.mean();
    modes.store(track.modes, position(mean.x));
    const Plane next = plane(track).rolled(position(mean.x));
    track.lat = next.lat;
    track.lon = next.lon;
    track.axis = next.axis;
    if (mean.stopped < kSurelyMoving) track.heading = next.heading(velocity(mean.x));
    track.time = time;
    track.confirmed = true;
    track.outliers = 0;
    return position(mean.x);
  }

  /// The deviance of the fix, which may itself be wild. A wild fix is as likely to be at any order
  /// of magnitude from the prediction, so its density falls with the square of the distance.
  [[nodiscard]] double deviance(double gate) const {
    if (score.surprise <= gate) return score.deviance;
    return std::min(score.deviance, gate + (4 * std::log(Plane::length(innovation()))));
  }

  [[nodiscard]] Plane::Point innovation() const { return point - position(predicted.x); }

  Time time;
  Plane::Point point;
  Mixture modes;
  MeanMotion predicted;
  FixScore score;
  bool is_far;
  bool is_too_fast = false;
};

/// Decides on the newest doubted fix, by how well the next fix is predicted with and without it.
/// `without` is the next fix's trial on the track as it is. If the doubted fix was real, applies it
/// to the track, replaces the trial, and returns the plane's shift.
inline std::optional<Plane::Point> reconsider(Gps::Track& track, const Gps::Fix& next,
                                              Trial& without, const GpsParams& params,
                                              const BackwardStep<double>* back) {
  const Trial doubted{track, track.doubted.back(), params};
  if (doubted.is_too_fast) return std::nullopt;
  Gps::Track taken = track;
  const Plane::Point shift = doubted.apply(taken);
  const Trial with{taken, next, params, back};
  // A wild fix costs as much as a fix at the gate.
  const double if_real = doubted.score.surprise + with.deviance(params.gate);
  if (!(if_real < params.gate + without.deviance(params.gate))) {
    return std::nullopt;
  }
  // The fixes may also have jumped, while the vehicle went on as before. A sharp prediction is no
  // evidence for that, because the jump was fitted to the doubted fix.
  if (const double both = doubted.score.surprise + with.score.surprise; both > params.gate) {
    const Mixture onward{track.modes, seconds_between(track.time, next.time)};
    const FixScore jumped = onward.score(without.point - doubted.innovation(), next.accuracy);
    if (both > params.gate + jumped.surprise) return std::nullopt;
  }
  track = taken;
  without = with;
  return shift;
}

/// A new track through the doubted fixes and this one, if they agree and it predicts this fix
/// better than the current track. It takes two doubted fixes, or one against a lone first fix.
inline std::optional<Gps::Track> rival(const Gps::Track& track, const Gps::Fix& fix,
                                       const Trial& trial, const GpsParams& params) {
  const auto seeds = std::span{track.doubted}.last(track.confirmed ? 2 : 1);
  if (track.outliers < std::ssize(seeds) || (track.confirmed && trial.is_too_fast)) {
    return std::nullopt;
  }
  Gps::Track fresh = start(seeds.front());
  const auto follows = [&](const Gps::Fix& next, double limit) {
    const Trial step{fresh, next, params};
    step.apply(fresh);
    return step.score.surprise < limit;
  };
  if (seeds.size() == 2 && !follows(seeds.back(), params.gate)) return std::nullopt;
  if (!follows(fix, std::min(params.gate, trial.score.surprise))) return std::nullopt;
  return fresh;
}

}  // namespace stillwell::detail::gps
