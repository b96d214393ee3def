#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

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
/// A wild fix among a track's first two costs this fraction of the gate. A receiver's first fixes
/// are often wrong, and nothing yet vouches for them.
inline constexpr double kEarlyWildFraction = 0.25;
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
        modes(track, fix, back),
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

/// How a doubted fix joined the track.
struct Acceptance {
  /// How far the plane moved.
  Plane::Point shift;
  /// Whether the fix took the place of a lone first fix, which was wild.
  bool replaces_first = false;
};

/// Whether the fixes jumped, while the vehicle went on as before. A sharp prediction is no evidence
/// for that, because the jump was fitted to the doubted fix.
inline bool has_jumped(const Gps::Track& track, const Gps::Fix& next, const Trial& doubted,
                       const Trial& with, const Trial& without, double gate) {
  // If the vehicle did go there, the next fix may be wild.
  const double both = doubted.score.surprise + std::min(with.score.surprise, gate);
  if (both <= gate) return false;
  const Mixture onward{track, next};
  return both > gate + onward.score(without.point - doubted.innovation(), next.accuracy).surprise;
}

/// Decides on the newest doubted fix, by how well the next fix is predicted with and without it,
/// and without the track's first fix if that is the only one. `trial` is the next fix's trial on
/// the track as it is. If the doubted fix was real, applies it to the track and replaces the trial.
inline std::optional<Acceptance> reconsider(Gps::Track& track, const Gps::Fix& next, Trial& trial,
                                            const GpsParams& params,
                                            const BackwardStep<double>* back) {
  const Trial doubted{track, track.doubted.back(), params};
  Gps::Track taken = track;
  const Plane::Point shift = doubted.apply(taken);
  const Trial with{taken, next, params, back};
  // A wild fix costs as much as a fix at the gate. Of a track's first two fixes, one costs less if
  // the next fix is closer to the other than they are to each other.
  const auto is_closer = [&](const FixScore& score) {
    return !track.confirmed && score.surprise < std::min(params.gate, doubted.score.surprise);
  };
  const double early = kEarlyWildFraction * params.gate;
  const double if_wild =
      (is_closer(trial.score) ? early : params.gate) + trial.deviance(params.gate);
  const double if_real = doubted.score.surprise + with.deviance(params.gate);
  const bool is_real =
      if_real < if_wild && !has_jumped(track, next, doubted, with, trial, params.gate);
  if (!track.confirmed) {
    Gps::Track fresh = start(track.doubted.back());
    fresh.axis = plane(track).rolled(doubted.point).axis;
    const FixScore score = Trial{fresh, next, params}.score;
    if (is_closer(score) && early + score.deviance < (is_real ? if_real : if_wild)) {
      track = fresh;
      trial = Trial{track, next, params, back};
      return Acceptance{doubted.point, true};
    }
  }
  if (!is_real) return std::nullopt;
  track = taken;
  trial = with;
  return Acceptance{shift};
}

/// A new track through two doubted fixes and this one, if they agree and it predicts this fix
/// better than the current track.
inline std::optional<Gps::Track> rival(const Gps::Track& track, const Gps::Fix& fix,
                                       const Trial& trial, const GpsParams& params) {
  if (track.outliers < 2 || !track.confirmed || trial.is_too_fast) return std::nullopt;
  Gps::Track fresh = start(track.doubted.front());
  const auto follows = [&](const Gps::Fix& next, double limit) {
    const Trial step{fresh, next, params};
    step.apply(fresh);
    return step.score.surprise < limit;
  };
  if (!follows(track.doubted.back(), params.gate)) return std::nullopt;
  if (!follows(fix, std::min(params.gate, trial.score.surprise))) return std::nullopt;
  return fresh;
}

}  // namespace stillwell::detail::gps
