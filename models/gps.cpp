#include "stillwell/models/gps.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "gps_modes.hpp"
#include "gps_noise.hpp"
#include "gps_plane.hpp"

namespace stillwell {
namespace {

using detail::kPlaneStates;
using detail::Plane;
using detail::PlaneState;
using BackwardStep = detail::BackwardStep<double>;

/// In metres: from a millimetre to half the way round the Earth.
constexpr Range kAccuracy = at_least(0.001).at_most(2e7);
/// After this many consecutive outliers, the next starts a new track even if they disagree.
constexpr std::int64_t kMaxOutliers = 10;
/// A fix whose surprise exceeds this fraction of the gate is doubted: held until the next fix.
constexpr double kDoubtFraction = 0.5;
/// The stored heading is updated only while the probability of being stopped is below this.
constexpr double kSurelyMoving = 0.02;
/// Below this speed, in m/s, a smoothed velocity's direction is mostly noise.
constexpr double kMinHeadingSpeed = 1;

constexpr std::size_t kStepSize = BackwardStep::size(kPlaneStates);
/// Offsets in a smoother note, after its backward step. `Ignored` is the final outlier decision for
/// the previous fix.
enum NoteField : std::uint8_t { Lat = kStepSize, Lon, Axis, Heading, Ignored, NoteSize };

Plane plane(const Gps::Track& track) { return {track.lat, track.lon, track.axis}; }
Plane::Point position(const PlaneState& x) { return {x[0], x[1]}; }
Plane::Point velocity(const PlaneState& x) { return {x[2], x[3]}; }

bool is_lat_lon(double lat, double lon) { return std::abs(lat) <= 90 && lon >= -180 && lon <= 360; }

bool is_valid_mode(const Gps::Mode& mode) {
  return mode.probability > 0 && mode.probability <= 1 &&
         detail::is_estimate(kPlaneStates, mode.x, mode.UD);
}

Gps::Track start(const Gps::Fix& fix) {
  return {.lat = fix.lat,
          .lon = std::remainder(fix.lon, 360),
          .time = fix.time,
          .modes = detail::initial_modes(fix.accuracy)};
}

detail::ModeUpdate with_fix(const Gps::Track& track, const Gps::Fix& fix) {
  return detail::update_modes(track.modes, plane(track).project(fix.lat, fix.lon), fix.accuracy);
}

/// Advances a track to the fix's time and returns the fix's surprise. Updates the track from the
/// fix unless the surprise is above the gate.
double follow(Gps::Track& track, const Gps::Fix& fix, double gate,
              const BackwardStep* back = nullptr) {
  detail::predict_modes(track.modes, detail::advance_clock(track.time, fix.time), back);
  const auto [modes, surprise] = with_fix(track, fix);
  if (surprise <= gate) {
    track.modes = modes;
    track.confirmed = true;
  }

  const PlaneState mean = detail::mean_of(track.modes);
  const Plane next = plane(track).rolled(position(mean));
  track.lat = next.lat;
  track.lon = next.lon;
  track.axis = next.axis;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    for (Gps::Mode& mode : track.modes) mode.x[axis] -= mean[axis];
    if (back == nullptr) continue;
    for (std::size_t i = 0; i < kPlaneStates; ++i) {
      back->offset[i] += back->G[(kPlaneStates * i) + axis] * mean[axis];
    }
  }
  const bool is_moving = detail::stop_probability(track.modes) < kSurelyMoving;
  if (is_moving) track.heading = next.heading(velocity(mean));
  return surprise;
}

/// Accepts a single doubted fix, unless the next fix shows it to be an outlier or the start of a
/// jump. The plane does not move, because the doubted fix's note uses its coordinates.
void reconsider(Gps::Track& track, const Gps::Fix& next, double gate) {
  if (track.outliers != 1 || !track.confirmed) return;
  const Gps::Fix& doubted = track.doubted.back();
  const auto next_surprise = [&](const Gps::Modes& modes) {
    Gps::Track trial = track;
    trial.modes = modes;
    return follow(trial, next, gate);
  };
  const auto [taken, surprise] = with_fix(track, doubted);
  const Plane::Point jump = plane(track).project(doubted.lat, doubted.lon);
  Gps::Modes jumped = track.modes;
  for (Gps::Mode& mode : jumped) {
    mode.x[0] += jump.real();
    mode.x[1] += jump.imag();
  }
  // An outlier or a jump is scored like a fix at the gate.
  const double otherwise = gate + std::min(next_surprise(track.modes), next_surprise(jumped));
  if (surprise + next_surprise(taken) < otherwise) {
    track.modes = taken;
    track.outliers = 0;
  }
}

/// Updates the track from a fix, or returns a new track if the current one is lost. A candidate
/// track is built from the last two doubted fixes (one, if the track is unconfirmed), and replaces
/// the current track if it predicts the fix better.
std::optional<Gps::Track> follow_or_replace(Gps::Track& track, const Gps::Fix& fix, double gate,
                                            const BackwardStep* back) {
  const auto seeds = std::span{track.doubted}.last(track.confirmed ? 2 : 1);
  const double limit = track.confirmed && track.outliers < 2 ? kDoubtFraction * gate : gate;
  const double surprise = follow(track, fix, limit, back);
  if (track.outliers >= std::ssize(seeds)) {
    Gps::Track candidate = start(seeds.front());
    const bool is_coherent = seeds.size() == 1 || follow(candidate, seeds[1], gate) <= gate;
    if (is_coherent && follow(candidate, fix, gate) < std::min(gate, surprise)) return candidate;
  }
  if (surprise <= limit) {
    track.outliers = 0;
  } else {
    if (++track.outliers > kMaxOutliers) return start(fix);
    track.doubted = {track.doubted.back(), fix};
  }
  // Only a state that was edited can overflow.
  if (!is_lat_lon(track.lat, track.lon) || !std::ranges::all_of(track.modes, is_valid_mode)) {
    return start(fix);
  }
  return std::nullopt;
}

/// The track's speed and heading, if it continued straight to the origin of `there`.
Gps::Forecast motion_at(const Plane& there, const Gps::Track& track) {
  const Plane::Point v = velocity(detail::mean_of(track.modes));
  const bool moves = detail::stop_probability(track.modes) < 0.5;
  return {there.lat, there.lon, std::abs(v), moves ? there.heading(v) : track.heading};
}

/// The output for a track's newest fix. The position moves towards a doubted fix, by less as its
/// surprise nears the gate. A doubted fix does not affect the velocity.
Gps::Output track_output(const Gps::Track& track, double gate, double seconds_ahead = 0) {
  Plane::Point shift = seconds_ahead * velocity(detail::mean_of(track.modes));
  bool is_outlier = false;
  if (track.outliers > 0) {
    const auto [modes, surprise] = with_fix(track, track.doubted.back());
    is_outlier = !(surprise <= gate);
    const double trust = std::min((1 - (surprise / gate)) / (1 - kDoubtFraction), 1.0);
    if (!is_outlier) shift += trust * position(detail::mean_of(modes));
  }
  return {motion_at(shift == 0.0 ? plane(track) : plane(track).rolled(shift), track), is_outlier};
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
                 "above this. Above half of this, it is in doubt.")
          .evolves()
          .output("lat", "The latitude, in degrees.")
          .output("lon", "The longitude, in degrees from -180 to 180.")
          .output("speed", "In metres a second.")
          .output("heading",
                  "In degrees clockwise from north, in [0, 360). A stop keeps the last one.")
          .output("outlier",
                  "Whether the fix was ignored. The other outputs are then a prediction.")
          .details(
              "The inputs are latitude and longitude in degrees, and optionally the fix's accuracy "
              "in metres. A row with a latitude outside [-90, 90] or a longitude outside [-180, "
              "360] is missing. An accuracy that is missing or not positive is unknown. A learnt "
              "accuracy starts at 5, stays from 2 to 100, and follows the scatter of about the "
              "last 100 fixes. It learns only from four fixes within 7 seconds, so give the "
              "accuracy of sparser ones. It mixes six Kalman filters, for a vehicle that is "
              "stopped, cruising, changing speed, following a bend, cornering or swerving (an "
              "interacting multiple model filter), on a spherical Earth, on which speeds are true "
              "to 0.6%. A track's first fix has speed and heading 0. Fixes with equal times are "
              "further readings of the same moment, and after a long gap the speed is the average "
              "over it. A fix in doubt moves the position part of the way, and the speed not at "
              "all. The next fix decides whether it, or an outlier, was real. Three such fixes in "
              "a row that agree with each other are a real jump, and the third goes on from there; "
              "two are enough against a lone first fix, and the eleventh in a row always starts "
              "afresh. With lag, a Rauch-Tung-Striebel smoother runs back over the mixture, and "
              "outlier is as the next fix decided. On simulated drives with turns and stops, one "
              "fix a second and 5 m of noise along each axis, it cuts the RMS error by about 35%, "
              "or by 25% where the vehicle is always turning or braking, and by 55 to 65% with a "
              "lag of 5 (tests/support/drives.py). Less noise leaves less to cut. From a few "
              "seconds into "
              "a stop, the speed is below 1 in over 95% of rows, but noise can lift it to a few "
              "metres a second for a row or two, so give a threshold on it a hold. On those drives "
              "a fix is in doubt from about 30 m off, and an outlier from about 50 m, or 40 m "
              "with lag. A forecast goes straight on at the present speed. State: 1233 bytes, and "
              "416 for each row of lag.")
          .example({}, 2)
          .example({{"lag", 5}}, 3);
  return declared;
}

bool Gps::accepts(const State& /*state*/, Numbers inputs) {
  return is_lat_lon(inputs[0], inputs[1]);
}

Gps::Output Gps::update(State& state, Numbers inputs, Time time, double* note) const {
  if (!accepts(state, inputs)) return {};
  const bool has_accuracy = inputs.size() == 3 && !is_missing(inputs[2]) && inputs[2] > 0;
  const double accuracy = has_accuracy ? std::clamp(inputs[2], kAccuracy.low, kAccuracy.high)
                                       : params().accuracy.value_or(state.noise.accuracy);
  const Fix fix{inputs[0], inputs[1], accuracy, std::max(time, state.time)};
  if (!has_accuracy && !params().accuracy) detail::learn_noise(state.noise, fix);

  std::optional<BackwardStep> back;
  if (note != nullptr) back.emplace(kPlaneStates, note);
  reconsider(state, fix, params().gate);
  const Flag ignored{state.outliers > 0};
  const PlaneState before = detail::mean_of(state.modes);
  const std::optional<Track> fresh =
      state.time == kNoTime ? start(fix)
                            : follow_or_replace(state, fix, params().gate, back ? &*back : nullptr);
  if (fresh) static_cast<Track&>(state) = *fresh;

  const Output out = track_output(state, params().gate);
  if (back) {
    if (fresh) {  // Smoothing must not cross into the old track.
      std::fill_n(note, kStepSize, 0.0);
      std::ranges::copy(before, back->offset);
    }
    std::ranges::copy(
        std::array{state.lat, state.lon, state.axis, out.heading, detail::as_number(ignored)},
        &note[Lat]);
  }
  return out;
}

std::size_t Gps::note_size() const { return NoteSize; }

Gps::Output Gps::smooth(const State& state, std::span<const double> notes) const {
  if (notes.size() == NoteSize) return track_output(state, params().gate);
  detail::PlaneGaussian smoothed;
  smoothed.x = detail::mean_of(state.modes);
  for (std::size_t at = notes.size() - NoteSize; at > 0; at -= NoteSize) {
    detail::BackwardStep{kPlaneStates, &notes[at]}.apply_to_mean(smoothed);
  }
  const Plane there = Plane{notes[Lat], notes[Lon], notes[Axis]}.rolled(position(smoothed.x));
  const double speed = std::abs(velocity(smoothed.x));
  const double heading =
      speed < kMinHeadingSpeed ? notes[Heading] : there.heading(velocity(smoothed.x));
  return {{there.lat, there.lon, speed, heading}, notes[NoteSize + Ignored] != 0};
}

std::vector<Gps::Forecast> Gps::forecast(const State& state, Extent horizon) const {
  if (state.time == kNoTime) return {Forecast{}};
  const double seconds = std::chrono::duration<double>(horizon.duration()).count();
  return {track_output(state, params().gate, seconds)};
}

Value Gps::derived(const State& state) const {
  return Value::object({{"speed", std::abs(velocity(detail::mean_of(state.modes)))},
                        {"stopped", detail::stop_probability(state.modes)}});
}

void Gps::check(const State& state) const {
  require(is_lat_lon(state.lat, state.lon) && std::abs(state.axis) <= 180 && state.heading >= 0 &&
              state.heading < 360,
          "lat, lon, axis and heading must be degrees in their ranges");
  require(state.outliers >= 0 && state.outliers <= kMaxOutliers, "outliers must be from 0 to 10");
  const auto is_past_fix = [&](const Fix& fix) {
    return is_lat_lon(fix.lat, fix.lon) && kAccuracy.contains(fix.accuracy) &&
           fix.time <= state.time;
  };
  require(std::ranges::all_of(state.doubted, is_past_fix) &&
              std::ranges::all_of(state.noise.recent, is_past_fix),
          "each doubted or recent fix must be in range, and no later than the track");
  require(kAccuracy.contains(state.noise.accuracy) && state.noise.samples >= 0 &&
              state.noise.samples <= detail::kNoiseMemory,
          "the noise must have an accuracy from 0.001 to 2e7, and from 0 to 100 samples");
  require(std::ranges::all_of(state.modes, is_valid_mode),
          "each mode must have a probability in (0, 1], and a finite x and UD with no negative "
          "variance in D");
}

}  // namespace stillwell
