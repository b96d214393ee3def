#include "stillwell/models/gps.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "gps_modes.hpp"
#include "gps_noise.hpp"
#include "gps_plane.hpp"
#include "gps_trial.hpp"

namespace stillwell {
namespace {

using detail::kPlaneStates;
using detail::MeanMotion;
using detail::Mixture;
using detail::Plane;
using detail::PlaneState;
using detail::gps::kNoiseReach;
using detail::gps::plane;
using detail::gps::position;
using detail::gps::start;
using detail::gps::Trial;
using detail::gps::velocity;
using BackwardStep = detail::BackwardStep<double>;

/// In metres: from a millimetre to half the way round the Earth.
constexpr Range kAccuracy = at_least(0.001).at_most(2e7);
/// After this many consecutive outliers, the next starts a new track even if they disagree.
constexpr std::int64_t kMaxOutliers = 10;
/// A fix whose surprise exceeds this fraction of the gate is doubted: held until the next fix.
constexpr double kDoubtFraction = 0.5;
/// The same for a far fix, which the next fix can refute even if a long step made it unsurprising.
constexpr double kFarDoubtFraction = 0.25;
/// Below this speed, in m/s, a smoothed velocity's direction is mostly noise.
constexpr double kMinHeadingSpeed = 1;

constexpr std::size_t kStepSize = BackwardStep::size(kPlaneStates);
/// Offsets in a smoother note, which starts with a backward step. `Previous` and `Distance` are
/// final values for the previous fix. `Distance` lies in the step's noise, which is not used.
enum NoteField : std::uint8_t {
  Distance = kStepSize - 1,
  Lat,
  Lon,
  Axis,
  Heading,
  Previous,
  NoteSize
};
/// What became of a fix. One that replaces the first shows that the fix before it was wild.
enum Verdict : std::uint8_t { Taken, Ignored, ReplacesFirst };

bool is_lat_lon(double lat, double lon) { return std::abs(lat) <= 90 && lon >= -180 && lon <= 360; }

bool is_valid_mode(const Gps::Mode& mode) {
  return mode.probability > 0 && mode.probability <= 1 &&
         detail::is_estimate(kPlaneStates, mode.x, mode.UD);
}

/// The part of `is_valid_mode` that an update can break, without a branch for each number.
bool is_finite_mode(const Gps::Mode& mode) {
  return std::isfinite(mode.probability) && !detail::has_missing(mode.x) &&
         !detail::has_missing(mode.UD);
}

bool has_distance(const GpsParams& params) { return params.distance.value_or(false); }

/// The distance that the odometer takes for noise. It is greater out of a stop.
double noise_reach(const Gps::State& state, const Gps::Fix& fix, bool is_learnt) {
  // A receiver's error wanders by up to this many metres, and by this many steps of the drift.
  constexpr double kWander = 50;
  constexpr double kDriftSteps = 16;
  // Or, while the accuracy is being learnt, by these metres or scatters over the number of samples.
  constexpr double kUnlearnt = 400;
  constexpr double kUnlearntScatters = 12;
  const Gps::Noise& noise = state.noise;
  const double reach = kNoiseReach * (is_learnt ? noise.accuracy : fix.accuracy);
  if (!state.odometer.parked) return reach;
  const double unlearnt = std::max(kUnlearnt, kUnlearntScatters * detail::apparent_scatter(noise));
  const double doubt = is_learnt ? unlearnt / static_cast<double>(2 + noise.samples) : 0;
  return reach + std::max(kWander, doubt) + (kDriftSteps * std::sqrt(state.drift));
}

/// Adds the straight line from the odometer's place to the track's, once noise cannot explain it.
/// A vehicle that circles gets no further from that place, so a long path with no stop counts too.
void count_distance(Gps::State& state, const Gps::Fix& fix, bool is_learnt) {
  // A path counts at this multiple of the reach of noise, as does a line that ends in a stop.
  constexpr double kDetour = 3;
  // Below this speed, in m/s, the motion may be noise.
  constexpr double kCreep = 0.5;
  // So may any motion, while the fixes scatter by this many times the learnt accuracy.
  constexpr double kUnderrated = 3;
  Gps::Odometer& odometer = state.odometer;
  const MeanMotion mean = detail::mean_of(state.modes);
  const double speed = Plane::length(velocity(mean.x));
  const double seconds = detail::advance_clock(odometer.time, fix.time);
  const bool is_stopped = mean.stopped > 0.5;
  const bool is_underrated =
      is_learnt && detail::apparent_scatter(state.noise) > kUnderrated * state.noise.accuracy;
  const bool is_slow = is_stopped || speed < kCreep || is_underrated;
  odometer.path = is_slow ? 0 : odometer.path + (speed * seconds);
  odometer.parked = odometer.parked || is_slow;
  const double reach = noise_reach(state, fix, is_learnt);
  const double line = Plane::length(plane(state).project(odometer.lat, odometer.lon));
  const bool has_left = line > (is_stopped ? kDetour : 1) * reach;
  if (has_left || odometer.path > kDetour * reach) {
    const double metres = odometer.metres + (has_left ? line : odometer.path);
    odometer = {metres, state.lat, state.lon, is_slow, 0, fix.time};
  }
}

/// The mean motion at the newest fix, and whether that fix is an outlier. A doubted fix counts for
/// less as its surprise nears the gate.
struct Newest {
  MeanMotion mean;
  bool is_outlier = false;
};

Newest weigh(const Trial& doubted, double gate) {
  if (!(doubted.score.surprise <= gate)) return {doubted.predicted, true};
  const double margin = std::min((1 - (doubted.score.surprise / gate)) / (1 - kDoubtFraction), 1.0);
  // An error in the velocity outlasts one in the position, so the velocity gives way more slowly.
  const double cubed = margin * margin * margin;
  // Part of the way to a far fix is a place where the vehicle cannot be.
  const double pull = doubted.is_far ? 1 : margin;
  MeanMotion mean = doubted.modes.mean();
  for (std::size_t i = 0; i < kPlaneStates; ++i) {
    mean.x[i] = std::lerp(doubted.predicted.x[i], mean.x[i], i < 2 ? pull : cubed);
  }
  mean.stopped = std::lerp(doubted.predicted.stopped, mean.stopped, cubed);
  return {mean};
}

Newest newest(const Gps::Track& track, const GpsParams& params) {
  if (track.outliers > 0) return weigh({track, track.doubted.back(), params}, params.gate);
  MeanMotion mean = detail::mean_of(track.modes);
  mean.x[0] = mean.x[1] = 0;
  return {mean};
}

double capped(double speed, const GpsParams& params) {
  return std::min(speed, params.max_speed.value_or(speed));
}

/// The place, speed and heading after `seconds` more in a straight line. The vehicle is either
/// stopped or moving, whichever is likelier, because the mean of the two is the speed of neither.
Gps::Forecast motion_after(double seconds, const Gps::Track& track, const MeanMotion& mean,
                           const GpsParams& params) {
  const Plane::Point v = mean.stopped < 0.5 ? velocity(mean.x) / (1 - mean.stopped) : 0;
  const double speed = capped(Plane::length(v), params);
  const Plane::Point ahead = speed > 0 ? seconds * speed / Plane::length(v) * v : 0;
  const Plane there = plane(track).rolled(position(mean.x) + ahead);
  return {there.lat, there.lon, speed, speed > 0 ? there.heading(v) : track.heading};
}

Gps::Output output(const Gps::Forecast& motion, bool is_outlier, double metres,
                   const GpsParams& params) {
  Gps::Output out{motion, is_outlier, Components{has_distance(params) ? 1U : 0U}};
  if (has_distance(params)) out.distance[0] = metres;
  return out;
}

/// Makes a backward step hold after the plane has moved: by `earlier` since the previous row's
/// note, and by `later` since the step was written.
void shift_step(const BackwardStep& back, Plane::Point earlier, Plane::Point later) {
  for (std::size_t i = 0; i < kPlaneStates; ++i) {
    const double* const row = back.G + (kPlaneStates * i);
    back.offset[i] += (row[0] * later.real()) + (row[1] * later.imag());
  }
  back.offset[0] += earlier.real();
  back.offset[1] += earlier.imag();
}

/// The mean at the newest fix, without that fix if it is doubted.
PlaneState settled_mean(const Gps::Track& track) {
  return track.outliers > 0 ? Mixture{track, track.doubted.back()}.mean().x
                            : detail::mean_of(track.modes).x;
}

/// Writes the backward step from `next` to the newest fix, which was ignored. The filter itself
/// crosses such a fix in one step, because mixing the modes there would blur a sharp prediction.
void step_to_ignored(Gps::Track track, const Gps::Fix& next, const BackwardStep& back) {
  Mixture{track, track.doubted.back()}.store(track.modes);
  track.time = track.doubted.back().time;
  [[maybe_unused]] const Mixture onward{track, next, &back};
}

/// Starts a new track. Neither the odometer nor the smoother crosses from the old one.
void restart(Gps::State& state, const Gps::Track& fresh, Gps::Fix first, const BackwardStep* back) {
  if (back != nullptr) {
    std::fill_n(back->G, kPlaneStates * kPlaneStates, 0.0);
    std::ranges::copy(settled_mean(state), back->offset);
  }
  static_cast<Gps::Track&>(state) = fresh;
  state.odometer = {state.odometer.metres, first.lat, first.lon};
}

/// Whether a fix is held until the next one. A long step makes even a far fix unsurprising, so such
/// a fix is always held if the vehicle was stopped or the track has only one fix.
bool is_doubted(const Gps::Track& track, const Trial& trial, double gate) {
  if (trial.is_far && (!track.confirmed || trial.predicted.stopped > 0.5)) return true;
  return !(trial.score.surprise <= (trial.is_far ? kFarDoubtFraction : kDoubtFraction) * gate);
}

/// Decides on the newest doubted fix, and returns the plane's shift and the note's `Verdict`.
std::pair<Plane::Point, Verdict> settle(Gps::State& state, const Gps::Fix& next, Trial& trial,
                                        const GpsParams& params, bool is_learnt,
                                        const BackwardStep* back) {
  const Gps::Fix doubted = state.doubted.back();
  const bool is_second = state.outliers == 1;
  const auto accepted = detail::gps::reconsider(state, next, trial, params, back);
  if (!accepted) {
    if (back != nullptr) step_to_ignored(state, next, *back);
    return {0, Ignored};
  }
  if (accepted->replaces_first) {
    state.odometer = {state.odometer.metres, doubted.lat, doubted.lon};
    return {accepted->shift, is_second ? ReplacesFirst : Taken};
  }
  if (has_distance(params)) count_distance(state, doubted, is_learnt);
  return {accepted->shift, Taken};
}

/// Advances a track that has started, and returns the estimate at the fix. With a note, writes its
/// backward step and the final values for the previous fix.
Newest follow(Gps::State& state, const Gps::Fix& fix, const GpsParams& params, bool is_learnt,
              const BackwardStep* back, double* note) {
  Trial trial{state, fix, params, back};
  const std::optional<Gps::Track> fresh = detail::gps::rival(state, fix, trial, params);
  const auto [earlier, verdict] = state.outliers > 0 && !fresh
                                      ? settle(state, fix, trial, params, is_learnt, back)
                                      : std::pair{Plane::Point{}, fresh ? Ignored : Taken};
  if (note != nullptr) {
    note[Previous] = verdict;
    note[Distance] = state.odometer.metres;
  }

  Plane::Point later;
  if (fresh) {
    restart(state, *fresh, state.doubted.front(), back);
  } else if (!is_doubted(state, trial, params.gate)) {
    later = trial.apply(state);
  } else if (state.outliers < kMaxOutliers) {
    ++state.outliers;
    state.doubted = {state.doubted.back(), fix};
  } else {
    restart(state, start(fix), fix, back);
  }
  if (back != nullptr) shift_step(*back, earlier, later);
  // Only a state that was edited can overflow.
  if (!is_lat_lon(state.lat, state.lon) || !std::isfinite(trial.predicted.x[0]) ||
      !std::ranges::all_of(state.modes, is_finite_mode)) {
    static_cast<Gps::Track&>(state) = {};
    restart(state, start(fix), fix, back);
  }
  if (state.outliers > 0) return weigh(trial, params.gate);
  if (has_distance(params)) count_distance(state, fix, is_learnt);
  return newest(state, params);
}

}  // namespace

const Declaration<Gps::Params>& Gps::declaration() {
  static const auto declared =
      Declaration<Params>("gps", "A vehicle's position, speed and heading, from noisy fixes.")
          .param("lag", &Params::lag, detail::kLagRange,
                 "How many later fixes each estimate also learns from. Results wait for them.")
          .param("accuracy", &Params::accuracy, kAccuracy,
                 "The standard deviation of a fix along each axis, in metres, where the row has "
                 "none. Unless given, it is learnt from the fixes.")
          .param("gate", &Params::gate, above(0),
                 "A fix is an outlier if its surprise, -2 log of the chance of one so far off, is "
                 "above this.")
          .evolves()
          .param("max_speed", &Params::max_speed, above(0),
                 "In metres a second. A fix that could only be reached faster, allowing for its "
                 "noise, is an outlier, and no higher speed is reported.")
          .evolves()
          .param("distance", &Params::distance,
                 "Whether to add the output distance. Off unless given.")
          .output("lat", "The latitude, in degrees.")
          .output("lon", "The longitude, in degrees from -180 to 180.")
          .output("speed", "In metres a second.")
          .output("heading",
                  "In degrees clockwise from north, in [0, 360). A stop keeps the last one.")
          .output("outlier",
                  "Whether the fix was ignored. The other outputs are then a prediction.")
          .output("distance", "If asked for, the metres travelled since the first fix.")
          .details(
              "The inputs are latitude and longitude in degrees, and optionally the fix's accuracy "
              "in metres. Fixes may come at any interval. A row is missing if it is out of range, "
              "or exactly 0, 0. It is an interacting multiple model filter: a mix of six Kalman "
              "filters, from standing still to swerving, on a spherical Earth. The speed is 0 at "
              "the first fix and whenever a stop is likelier than not, and about the average over "
              "the interval when fixes are far apart. A surprising fix is held until the next, "
              "and kept only if it helps to predict that one. With lag, outlier is that verdict, "
              "and a Rauch-Tung-Striebel smoother refines the estimates. Three outliers in a row "
              "that agree, or any eleven, start a new track. An unknown accuracy is learnt, up to "
              "100, "
              "from the last 100 or so fixes at rest or in steady motion, and so is the drift of a "
              "receiver whose errors are correlated. "
              "The accuracy is at least 2 unless the fixes are almost exact. The distance "
              "grows in legs of at least five times the accuracy, and 50 m or more besides out of "
              "a "
              "stop. It counts a held fix one row late, unless there is a lag, and never a jump to "
              "a new track. A forecast goes straight on. State: 1347 bytes, and 416 for each row "
              "of lag.")
          .input({"lat", "latitude"})
          .input({"lon", "longitude", "lng", "long"})
          .example({}, 2)
          .example({{"lag", 5}}, 3)
          .example({{"lag", 2}, {"max_speed", 50}, {"distance", true}}, 2);
  return declared;
}

bool Gps::accepts(const State& /*state*/, Numbers inputs) {
  // Receivers report 0, 0 when they have no fix.
  return is_lat_lon(inputs[0], inputs[1]) && (inputs[0] != 0 || inputs[1] != 0);
}

Gps::Output Gps::missing() const { return {{}, {}, Components{has_distance(params()) ? 1U : 0U}}; }

Gps::Output Gps::update(State& state, Numbers inputs, Time time, double* note) const {
  if (!accepts(state, inputs)) return missing();
  const bool has_accuracy = inputs.size() == 3 && !is_missing(inputs[2]) && inputs[2] > 0;
  const bool is_learnt = !has_accuracy && !params().accuracy;
  Fix fix{inputs[0], inputs[1], state.noise.accuracy, std::max(time, clock(state))};
  if (is_learnt) detail::learn_noise(state.noise, fix);
  fix.accuracy = has_accuracy ? std::clamp(inputs[2], kAccuracy.low, kAccuracy.high)
                              : params().accuracy.value_or(detail::learnt_accuracy(state.noise));
  state.drift = is_learnt ? detail::learnt_drift(state.noise) : 0;

  std::optional<BackwardStep> step;
  const BackwardStep* const back = note != nullptr ? &step.emplace(kPlaneStates, note) : nullptr;
  const bool is_first = state.time == kNoTime;
  if (is_first) restart(state, start(fix), fix, back);
  const auto [mean, is_outlier] =
      is_first ? newest(state, params()) : follow(state, fix, params(), is_learnt, back, note);
  const Forecast motion = motion_after(0, state, mean, params());
  if (note != nullptr) {
    std::ranges::copy(std::array{state.lat, state.lon, state.axis, motion.heading}, &note[Lat]);
  }
  return output(motion, is_outlier, state.odometer.metres, params());
}

std::size_t Gps::note_size() const { return NoteSize; }

Gps::Output Gps::smooth(const State& state, std::span<const double> notes) const {
  if (notes.size() == NoteSize) {
    const auto [mean, is_outlier] = newest(state, params());
    return output(motion_after(0, state, mean, params()), is_outlier, state.odometer.metres,
                  params());
  }
  detail::Gaussian<detail::StaticSize<kPlaneStates>> smoothed;
  smoothed.x = settled_mean(state);
  // A wild first fix takes the estimate at the fix that replaced it.
  const bool is_replaced = notes.size() > 2 * std::size_t{NoteSize} &&
                           notes[(2 * NoteSize) + Previous] == double{ReplacesFirst};
  const bool is_outlier = is_replaced || notes[NoteSize + Previous] == double{Ignored};
  const double metres = notes[NoteSize + Distance];
  if (is_replaced) notes = notes.subspan(NoteSize);
  for (std::size_t at = notes.size() - NoteSize; at > 0; at -= NoteSize) {
    detail::BackwardStep{kPlaneStates, &notes[at]}.apply_to_mean(smoothed);
  }
  const Plane there = Plane{notes[Lat], notes[Lon], notes[Axis]}.rolled(position(smoothed.x));
  const double speed = Plane::length(velocity(smoothed.x));
  const double heading =
      speed < kMinHeadingSpeed ? notes[Heading] : there.heading(velocity(smoothed.x));
  return output({there.lat, there.lon, capped(speed, params()), heading}, is_outlier, metres,
                params());
}

std::vector<Gps::Forecast> Gps::forecast(const State& state, Extent horizon) const {
  if (state.time == kNoTime) return {Forecast{}};
  const double seconds = std::chrono::duration<double>(horizon.duration()).count();
  return {motion_after(seconds, state, newest(state, params()).mean, params())};
}

Value Gps::derived(const State& state) const {
  const MeanMotion mean = newest(state, params()).mean;
  return Value::object(
      {{"speed", motion_after(0, state, mean, params()).speed}, {"stopped", mean.stopped}});
}

void Gps::check(const State& state) const {
  require(is_lat_lon(state.lat, state.lon) && std::abs(state.axis) <= 180 && state.heading >= 0 &&
              state.heading < 360,
          "lat, lon, axis and heading must be degrees in their ranges");
  require(state.outliers >= 0 && state.outliers <= kMaxOutliers, "outliers must be from 0 to 10");
  const auto is_past_fix = [&](const Fix& fix) {
    return is_lat_lon(fix.lat, fix.lon) && kAccuracy.contains(fix.accuracy) &&
           fix.time <= clock(state);
  };
  require(std::ranges::all_of(state.doubted, is_past_fix) &&
              std::ranges::all_of(state.noise.recent, is_past_fix),
          "each doubted or recent fix must be in range, and no later than the newest");
  require(kAccuracy.contains(state.noise.accuracy) && state.noise.samples >= 0 &&
              state.noise.samples <= detail::kNoiseMemory,
          "the noise must have an accuracy from 0.001 to 2e7, and from 0 to 100 samples");
  require(detail::is_valid_noise(state.noise) && state.drift >= 0 && std::isfinite(state.drift),
          "the drift and the noise's averages must be finite and in their ranges");
  require(state.outliers == 0 || (state.time != kNoTime && state.time <= clock(state)),
          "a doubted fix must follow the track's last fix");
  require(is_lat_lon(state.odometer.lat, state.odometer.lon) && state.odometer.metres >= 0 &&
              state.odometer.path >= 0 &&
              std::isfinite(state.odometer.metres + state.odometer.path),
          "the odometer must have a place in range, and finite distances that are not negative");
  require(std::ranges::all_of(state.modes, is_valid_mode),
          "each mode must have a probability in (0, 1], and a finite x and UD with no negative "
          "variance in D");
}

}  // namespace stillwell
