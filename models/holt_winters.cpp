#include "stillwell/models/holt_winters.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <utility>

#include "features.hpp"

namespace stillwell {
namespace {

constexpr double kUsualGamma = 0.3;

/// Steps stop here, so that sums of them cannot overflow.
constexpr std::int64_t kLastStep = std::int64_t{1} << 62;

std::size_t phase(const HoltWinters::State& state, std::int64_t step) {
  return static_cast<std::size_t>(step) % state.season.size();
}

std::size_t warmup_steps(const HoltWintersParams& params) {
  return std::max<std::size_t>(2, static_cast<std::size_t>(params.seasonality));
}

/// What is left of a season or a level in `x`, once the other is taken out.
double without(const HoltWintersParams& params, double x, double part) {
  return params.multiplicative ? x / part : x - part;
}

bool can_learn(const HoltWintersParams& params, double x) {
  return detail::is_usable(x) && (x > 0 || !params.multiplicative);
}

/// Whether `x` can be the level or a part of the season.
bool is_usable(const HoltWintersParams& params, double x) {
  return !is_missing(x) && (x > 0 || !params.multiplicative);
}

/// Adding to the level what is taken from the whole season changes no forecast, so nothing wears
/// off an offset that a wild value leaves between them. A large one would swamp the data's digits.
void drop_offset(HoltWinters::State& state) {
  const auto [low, high] = std::ranges::minmax(state.season);
  if (std::abs(low) <= 1024 * (high - low)) return;
  state.level += low;
  for (double& season : state.season) season -= low;
}

/// The gamma past which errors grow without bound. It is not positive if they do for any gamma.
///
/// An error's modes z solve z^m = 1 - gamma / h(z), where m is the seasonality and h - 1 is the
/// response of the level and the trend. One lies on the unit circle if gamma = 2 Re h and
/// m arg z + 2 atan2(Re h, -Im h) is a whole number of turns. Both rise with arg z, so the first
/// turn gives the least such gamma.
double gamma_limit(const HoltWintersParams& p) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const auto m = static_cast<double>(p.seasonality);
  std::complex<double> h;
  double low = 0;
  double high = kTurn / m;
  for (int i = 0; i < 40; ++i) {
    const double angle = std::midpoint(low, high);
    const std::complex<double> z = std::polar(1.0, angle);
    h = 1.0 +
        (p.alpha * (1.0 + (p.beta.value_or(0) * p.damping * z / (z - p.damping))) / (z - 1.0));
    ((m * angle) + (2 * std::atan2(h.real(), std::abs(h.imag()))) < kTurn ? low : high) = angle;
  }
  return 2 * h.real();
}

double gamma_of(const HoltWintersParams& p) {
  if (p.gamma) return *p.gamma;
  if (p.seasonality < 2) return kUsualGamma;
  // Six decimals, since the last bits of the limit depend on the machine's trigonometry.
  return std::clamp(std::round(gamma_limit(p) / 2 * 1e6) / 1e6, 0.0, kUsualGamma);
}

}  // namespace

const Declaration<HoltWinters::Params>& HoltWinters::declaration() {
  constexpr Range kShare = at_least(0).at_most(1);
  static const auto declared =
      Declaration<Params>("holt_winters", "Forecasts from a smoothed level, trend and season.")
          .param("alpha", &Params::alpha, kShare, "How fast the level follows.")
          .evolves()
          .param("beta", &Params::beta, kShare,
                 "How fast the trend follows. Without it there is no trend.")
          .evolves()
          .param("gamma", &Params::gamma, kShare,
                 "How fast the season follows. If not given: 0.3, or half of the most that is "
                 "stable if that is less.")
          .evolves()
          .param("seasonality", &Params::seasonality, at_least(0).at_most(1'000'000),
                 "The steps in a season, or 0 for no season.")
          .param("multiplicative", &Params::multiplicative,
                 "Whether the season multiplies the level, rather than adds to it.")
          .param("damping", &Params::damping, above(0).at_most(1),
                 "What the trend is multiplied by at each step.")
          .evolves()
          .param("horizon", &Params::horizon, at_least(1).at_most(1'000'000),
                 "How far ahead the forecast is: 1 is for this row, 2 for the step after it.")
          .param("step", &Params::step,
                 "The time from one row to the next, as a duration such as \"1h\", never a number. "
                 "Give it for data with gaps: seasonality and horizon then count such steps of "
                 "time. Without it each row with a value is a step.")
          .param("initial_level", &Params::initial_level,
                 "The level before the first row, in place of a warm-up.")
          .param("initial_trend", &Params::initial_trend,
                 "The trend that goes with initial_level: 0 if not given.")
          .param("initial_seasonal", &Params::initial_seasonal,
                 "The season that goes with initial_level, from the first row's phase on: flat if "
                 "not given.")
          .output("forecast", "The forecast at the horizon, made before learning from the row.")
          .output("residual", "The value less the forecast for this row, whatever the horizon.")
          .details(
              "The recursions are those of statsmodels' ExponentialSmoothing. A fast trend with a "
              "long season makes them unstable, and a given gamma is used even so: the forecasts "
              "then swing ever wider. Once alpha * beta passes about (6 / seasonality)^2 without "
              "damping, only a gamma of 0 is stable, so by default the season stays as it began; "
              "lower beta, or damp the trend, to have it learn. The outputs are made before a row "
              "is learnt from; to look ahead from the last row, call forecast() with a number of "
              "rows, or with a duration if step is given. Without initial_level it starts as River "
              "does: the first season, or the first two rows, give missing outputs, and then their "
              "mean is the level, their mean change the trend, and their departures the season. A "
              "missing row leaves the state untouched, so it is not a step, and each one puts "
              "later rows a step out of phase. Give step for data with gaps: a row's step is then "
              "the nearest to its time, counted from the key's first row, so the phase holds "
              "whether rows are missing or absent. The trend runs on through a gap, a gap in the "
              "warm-up is interpolated, and rows in one step each correct it in turn. A value past "
              "1e145, or one that is not positive when multiplicative, takes its step but is not "
              "learnt from. A multiplicative model drops a trend that would take its level to 0. A "
              "model that overflows warms up afresh. State: 42 bytes, and 8 for each step of the "
              "season.")
          .example({{"beta", 0.1}, {"seasonality", 12}})
          .example({})
          .example({{"beta", 0.1},
                    {"seasonality", 5},
                    {"multiplicative", true},
                    {"damping", 0.9},
                    {"horizon", 3},
                    {"step", "1s"}})
          .example({{"seasonality", 2},
                    {"initial_level", 1},
                    {"initial_seasonal", Value::list({-1, 1})}});
  return declared;
}

HoltWinters::HoltWinters(Params given)
    : OperatorBase(std::move(given)), gamma_(gamma_of(params())) {
  const Params& p = params();
  const std::vector<double>& season = p.initial_seasonal.numbers();
  if (!p.step.empty() && !p.step.is_duration()) refuse("step must be a duration, such as \"1h\"");
  if (p.seasonality == 0 && (p.gamma || p.multiplicative)) {
    refuse("gamma and multiplicative are for a season, so give seasonality too");
  }
  if (!p.beta && (p.initial_trend || p.damping != 1)) {
    refuse("initial_trend and damping are for a trend, so give beta too");
  }
  if (!p.initial_level && (p.initial_trend || !season.empty())) {
    refuse("initial_trend and initial_seasonal need initial_level");
  }
  if (!season.empty() && std::cmp_not_equal(season.size(), p.seasonality)) {
    refuse(fmt::format("initial_seasonal must have as many numbers as seasonality, {}, not {}",
                       p.seasonality, season.size()));
  }
  const auto sound = [&](double x) { return is_usable(p, x); };
  if (!sound(p.initial_level.value_or(1)) || !std::ranges::all_of(season, sound)) {
    refuse("initial_level and initial_seasonal must be positive when multiplicative");
  }
}

HoltWinters::State HoltWinters::initial() const {
  const Params& p = params();
  State state;
  if (!p.initial_level) return state;
  state.level = *p.initial_level;
  state.trend = p.initial_trend.value_or(0);
  state.season = p.initial_seasonal.numbers();
  state.season.resize(static_cast<std::size_t>(p.seasonality), p.multiplicative ? 1 : 0);
  return state;
}

HoltWinters::Output HoltWinters::update(State& state, double x, Time time) const {
  if (needs_time()) state.time = std::max(state.time, time);
  const bool warming = is_missing(state.level);
  const bool learns = can_learn(params(), x);
  if (state.step < 0) {
    if (warming && !learns) return {};
    state.origin = state.time;
  }
  const std::int64_t step = needs_time() ? step_at(state, {}) : std::min(state.step + 1, kLastStep);
  if (warming) {
    if (learns) warm_up(state, step, x);
    state.step = step;
    return {};
  }

  const double now = expected(state, step);
  const double ahead = params().horizon == 1 ? now : expected(state, step + params().horizon - 1);
  learn(state, step, learns ? x : kMissing);
  return {ahead, x - now};
}

std::vector<double> HoltWinters::forecast(const State& state, Extent horizon) const {
  if (needs_time()) {
    return {state.step < 0 ? kMissing : expected(state, step_at(state, horizon.duration()))};
  }
  std::vector<double> values(static_cast<std::size_t>(horizon.rows()));
  std::int64_t step = state.step;
  for (double& value : values) value = expected(state, ++step);
  return values;
}

std::int64_t HoltWinters::step_at(const State& state, Duration after_last) const {
  const auto length = static_cast<std::uint64_t>(params().step.duration().count());
  const std::uint64_t since =
      elapsed(state.origin, state.time) + static_cast<std::uint64_t>(after_last.count());
  const std::uint64_t nearest = std::min<std::uint64_t>((since + (length / 2)) / length, kLastStep);
  return std::max(state.step, static_cast<std::int64_t>(nearest));
}

/// The level that the trend leads to by `step`.
double HoltWinters::base(const State& state, std::int64_t step) const {
  const double damping = params().damping;
  const auto steps = static_cast<double>(step - state.step);
  if (damping == 1 || steps == 1) return state.level + (steps * damping * state.trend);
  const double geometric_sum = damping * std::expm1(steps * std::log(damping)) / (damping - 1);
  return state.level + (geometric_sum * state.trend);
}

double HoltWinters::expected(const State& state, std::int64_t step) const {
  const double level = base(state, step);
  if (state.season.empty()) return level;
  const double season = state.season[phase(state, step)];
  return params().multiplicative ? level * season : level + season;
}

/// With a missing `x`, only moves on to `step`.
void HoltWinters::learn(State& state, std::int64_t step, double x) const {
  const Params& p = params();
  double before = base(state, step);
  if (p.damping != 1) state.trend *= std::pow(p.damping, static_cast<double>(step - state.step));
  if (p.multiplicative && before <= 0) {
    before = state.level;
    state.trend = 0;
  }
  const bool new_season = p.seasonality > 0 && step / p.seasonality != state.step / p.seasonality;
  state.step = step;
  state.level = before;

  bool sound = true;
  if (!is_missing(x)) {
    double adjusted = x;
    if (!state.season.empty()) {
      double& season = state.season[phase(state, step)];
      adjusted = without(p, x, season);
      season = (gamma_ * without(p, x, before)) + ((1 - gamma_) * season);
      sound = is_usable(p, season);
    }
    state.level = (p.alpha * adjusted) + ((1 - p.alpha) * before);
    state.trend += p.beta.value_or(0) * p.alpha * (adjusted - before);
  }
  if (new_season && !p.multiplicative) drop_offset(state);
  if (!sound || !is_usable(p, state.level) || is_missing(state.trend)) {
    state = {.season = {}, .warmup = {}, .time = state.time};
  }
}

void HoltWinters::warm_up(State& state, std::int64_t step, double x) const {
  const Params& p = params();
  std::vector<double>& values = state.warmup;
  const auto at = static_cast<std::size_t>(step);
  if (at < values.size()) values.back() = x;
  const std::size_t first = values.size();
  const double last = values.empty() ? x : values.back();
  for (std::size_t i = first; i <= at && i < warmup_steps(p); ++i) {
    const double share = static_cast<double>(i + 1 - first) / static_cast<double>(at + 1 - first);
    values.push_back(std::lerp(last, x, share));
  }
  if (values.size() < warmup_steps(p)) return;

  const auto size = static_cast<double>(values.size());
  state.level = std::accumulate(values.begin(), values.end(), 0.0) / size;
  state.trend = p.beta ? (values.back() - values.front()) / (size - 1) : 0;
  state.season = std::exchange(values, {});
  state.season.resize(static_cast<std::size_t>(p.seasonality));
  for (double& season : state.season) {
    season = without(p, season, state.level);
    if (!is_usable(p, season)) season = 1;  // A ratio can underflow.
  }
}

void HoltWinters::check(const State& state) const {
  const Params& p = params();
  const auto sound = [&](double x) { return is_usable(p, x); };
  require(state.step >= -1 && state.step <= kLastStep, "step must be from -1 to 2^62");
  require(state.origin <= state.time, "origin must not be after time");
  require(!is_missing(state.trend), "trend must not be missing");
  if (is_missing(state.level)) {
    require(state.season.empty() && state.warmup.size() < warmup_steps(p) &&
                std::cmp_less_equal(state.warmup.size(), state.step + 1),
            "without a level, season must be empty and warmup must have at most a value a step");
    require(std::ranges::all_of(state.warmup, [&](double x) { return can_learn(p, x); }),
            "warmup must hold values that can be learnt from");
  } else {
    require(std::cmp_equal(state.season.size(), p.seasonality) && state.warmup.empty(),
            "with a level, season must have a number for each phase and warmup must be empty");
    require(sound(state.level) && std::ranges::all_of(state.season, sound),
            "level and season must be numbers, and positive when multiplicative");
  }
}

}  // namespace stillwell
