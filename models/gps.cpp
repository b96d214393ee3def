#include "stillwell/models/gps.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>

#include "gps_modes.hpp"
#include "gps_plane.hpp"
#include "stillwell/models/filter_rules.hpp"

namespace stillwell {
namespace {

using detail::Plane;
using detail::PlaneState;
using StepBack = detail::StepBack<double>;

/// In metres: from a millimetre to half the way round the Earth.
constexpr Range kAccuracy = at_least(0.001).at_most(2e7);
/// After so many outliers in a row, the next starts a new track even if they do not agree.
constexpr std::int64_t kMostOutliers = 10;
/// A stop keeps the last heading at which it had less than this probability.
constexpr double kSurelyMoving = 0.02;
/// Below this speed, in m/s, a smoothed velocity's direction is mostly noise.
constexpr double kLeastSteerage = 1;

/// A note is a step back from its row to the one before, and then these of its row.
enum Noted : std::uint8_t { Lat = StepBack::size(4), Lon, Axis, Heading, Outlier, NoteSize };

Plane plane(const Gps::State& state) { return {state.lat, state.lon, state.axis}; }
Plane::Point position(const PlaneState& x) { return {x[0], x[1]}; }
Plane::Point velocity(const PlaneState& x) { return {x[2], x[3]}; }

bool is_place(double lat, double lon) { return std::abs(lat) <= 90 && lon >= -180 && lon <= 360; }

bool is_sound(const Gps::Mode& mode) {
  return mode.probability > 0 && mode.probability <= 1 && detail::is_estimate(4, mode.x, mode.UD);
}

Gps::State start(const Gps::Fix& fix) {
  return {.lat = fix.lat,
          .lon = std::remainder(fix.lon, 360),
          .time = fix.time,
          .modes = detail::first_modes(fix.accuracy)};
}

/// Steps a track to the fix's time, and updates it unless the fix's nis, which it returns, is above
/// the gate.
double follow(Gps::State& state, const Gps::Fix& fix, double gate, const StepBack* back = nullptr) {
  detail::predict_modes(state.modes, detail::move_clock(state.time, fix.time), back);
  const Plane::Point seen = plane(state).project(fix.lat, fix.lon);
  const double nis = detail::update_modes(state.modes, seen, fix.accuracy, gate);
  state.confirmed |= nis <= gate;

  const PlaneState mean = detail::mean_of(state.modes);
  const Plane next = plane(state).rolled(position(mean));
  state.lat = next.lat;
  state.lon = next.lon;
  state.axis = next.axis;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    for (Gps::Mode& mode : state.modes) mode.x[axis] -= mean[axis];
    if (back == nullptr) continue;
    for (std::size_t i = 0; i < 4; ++i) back->offset[i] += back->G[(4 * i) + axis] * mean[axis];
  }
  if (detail::stopped(state.modes) < kSurelyMoving) state.heading = next.heading(velocity(mean));
  return nis;
}

/// Gives a fix to the track, and returns a new track if that shows the present one to be lost. The
/// last two outliers, or one against a lone first fix, make a rival. It wins if it foresees the fix
/// better.
std::optional<Gps::State> follow_or_replace(Gps::State& state, const Gps::Fix& fix, double gate,
                                            const StepBack* back) {
  const auto witnesses = std::span{state.doubted}.last(state.confirmed ? 2 : 1);
  const double nis = follow(state, fix, gate, back);
  if (state.outliers >= std::ssize(witnesses)) {
    Gps::State rival = start(witnesses.front());
    const bool is_coherent = witnesses.size() == 1 || follow(rival, witnesses[1], gate) <= gate;
    if (is_coherent && follow(rival, fix, gate) < std::min(gate, nis)) return rival;
  }
  if (nis <= gate) {
    state.outliers = 0;
  } else {
    if (++state.outliers > kMostOutliers) return start(fix);
    state.doubted = {state.doubted.back(), fix};
  }
  // Only a state that was edited can overflow.
  if (!is_place(state.lat, state.lon) || !std::ranges::all_of(state.modes, is_sound)) {
    return start(fix);
  }
  return std::nullopt;
}

/// The track's speed and heading, if it went straight on to where `there` touches.
Gps::Forecast motion_at(const Plane& there, const Gps::State& state) {
  const Plane::Point v = velocity(detail::mean_of(state.modes));
  const bool moves = detail::stopped(state.modes) < 0.5;
  return {there.lat, there.lon, std::abs(v), moves ? there.heading(v) : state.heading};
}

}  // namespace

const Declaration<Gps::Params>& Gps::declaration() {
  static const auto declared =
      Declaration<Params>("gps", "A vehicle's position, speed and heading, from noisy fixes.")
          .param("lag", &Params::lag, kLagRows,
                 "How many later fixes each estimate also learns from. Results wait for them.")
          .param(
              "accuracy", &Params::accuracy, kAccuracy,
              "The standard deviation of a fix along each axis, in metres, where the row has none.")
          .param("gate", &Params::gate, above(0),
                 "A fix is an outlier if its normalised innovation squared is above this for every "
                 "kind of motion.")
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
              "360] is missing. An accuracy that is missing or not positive is unknown. It mixes "
              "five Kalman filters, for a vehicle that is stopped, cruising, easing, manoeuvring "
              "or swerving (an interacting multiple model filter), on a spherical Earth, on which "
              "speeds are true to 0.6%. A track's first fix has speed and heading 0. Fixes with "
              "equal times are further readings of the same moment, and after a long gap the speed "
              "is the average over it. Three outliers in a row that agree with each other are a "
              "real jump, and the third goes on from there; two are enough against a lone first "
              "fix, and the eleventh in a row always starts afresh. With lag, a "
              "Rauch-Tung-Striebel smoother runs back over the mixture, and outlier stays as the "
              "filter judged it. On simulated drives with turns and stops, one fix a second and 5 "
              "m of noise, it cuts the RMS error by about 35%, or by 25% where the vehicle is "
              "always turning or braking, and by 55 to 65% with a lag of 5 (bench/drives.py). From "
              "a few seconds into a stop, the speed is below 1 in over 95% of rows, but noise can "
              "lift it to a few metres a second for a row or two, so give a threshold on it a "
              "hold. At one fix a second, a fix is an outlier from about 50 m off at a stop, and "
              "100 m at 30 m/s. A forecast goes straight on at the present speed. State: 713 "
              "bytes, and 296 for each row of lag.")
          .example({}, 2)
          .example({{"lag", 5}}, 3);
  return declared;
}

bool Gps::takes(Numbers inputs) { return is_place(inputs[0], inputs[1]); }

Gps::Output Gps::update(State& state, Numbers inputs, Time time, double* note) const {
  if (!takes(inputs)) return {};
  const bool is_rated = inputs.size() == 3 && !is_missing(inputs[2]) && inputs[2] > 0;
  const Fix fix{inputs[0], inputs[1],
                is_rated ? std::clamp(inputs[2], kAccuracy.low, kAccuracy.high) : params().accuracy,
                std::max(time, state.time)};

  std::optional<StepBack> back;
  if (note != nullptr) back.emplace(4, note);
  const PlaneState before = detail::mean_of(state.modes);
  const std::optional<State> fresh =
      state.time == kNoTime ? start(fix)
                            : follow_or_replace(state, fix, params().gate, back ? &*back : nullptr);
  if (fresh) state = *fresh;

  const Output out{motion_at(plane(state), state), state.outliers > 0};
  if (back) {
    if (fresh) {  // A new track says nothing of the old one.
      std::fill_n(note, StepBack::size(4), 0.0);
      std::ranges::copy(before, back->offset);
    }
    std::ranges::copy(std::array{out.lat, out.lon, state.axis, out.heading, as_number(out.outlier)},
                      &note[Lat]);
  }
  return out;
}

std::size_t Gps::note_size() const { return NoteSize; }

Gps::Output Gps::look_back(const State& state, std::span<const double> notes) const {
  detail::PlaneGaussian smoothed;
  smoothed.x = detail::mean_of(state.modes);
  for (std::size_t at = notes.size() - NoteSize; at > 0; at -= NoteSize) {
    detail::StepBack{4, &notes[at]}.apply_to_mean(smoothed);
  }
  const Plane there = Plane{notes[Lat], notes[Lon], notes[Axis]}.rolled(position(smoothed.x));
  const double speed = std::abs(velocity(smoothed.x));
  const double heading =
      speed < kLeastSteerage ? notes[Heading] : there.heading(velocity(smoothed.x));
  return {{there.lat, there.lon, speed, heading}, notes[Outlier] != 0};
}

std::vector<Gps::Forecast> Gps::forecast(const State& state, Extent horizon) const {
  if (state.time == kNoTime) return {Forecast{}};
  const Plane::Point v = velocity(detail::mean_of(state.modes));
  const double seconds = std::chrono::duration<double>(horizon.duration()).count();
  return {motion_at(plane(state).rolled(v * seconds), state)};
}

Value Gps::derived(const State& state) const {
  return Value::object({{"speed", std::abs(velocity(detail::mean_of(state.modes)))},
                        {"stopped", detail::stopped(state.modes)}});
}

void Gps::check(const State& state) const {
  require(is_place(state.lat, state.lon) && std::abs(state.axis) <= 180 && state.heading >= 0 &&
              state.heading < 360,
          "lat, lon, axis and heading must be degrees in their ranges");
  require(state.outliers >= 0 && state.outliers <= kMostOutliers, "outliers must be from 0 to 10");
  require(std::ranges::all_of(state.doubted,
                              [&](const Fix& fix) {
                                return is_place(fix.lat, fix.lon) &&
                                       kAccuracy.contains(fix.accuracy) && fix.time <= state.time;
                              }),
          "each doubted fix must be in range, and no later than the track");
  require(std::ranges::all_of(state.modes, is_sound),
          "each mode must have a probability in (0, 1], and a finite x and UD with no negative "
          "variance in D");
}

}  // namespace stillwell
