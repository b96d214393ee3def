#include "stillwell/models/holt_winters.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <utility>

#include "features.hpp"
#include "fitting.hpp"
#include "holt_winters_parts.hpp"

namespace stillwell {
namespace {

using detail::smoothing::is_level;
using detail::smoothing::phase;
using detail::smoothing::restart;
using detail::smoothing::shows_level;
using detail::smoothing::warmup_steps;
using detail::smoothing::without;

/// The rate at which an adaptive model runs through its warm-up.
constexpr double kWarmupAlpha = 0.3;
constexpr double kDefaultGamma = 0.3;

/// Step numbers saturate here, so that their sums cannot overflow.
constexpr std::int64_t kLastStep = std::int64_t{1} << 62;

/// Moves a large common offset from the season into the level. Such an offset, left by an outlier,
/// changes no forecast and so never decays, but it costs precision.
void drop_offset(HoltWinters::State& state) {
  const auto [low, high] = std::ranges::minmax(state.season);
  if (std::abs(low) <= 1024 * (high - low)) return;
  state.level += low;
  for (double& season : state.season) season -= low;
}

double gamma_of(const HoltWintersParams& p) {
  if (p.gamma) return *p.gamma;
  if (p.seasonality < 2) return kDefaultGamma;
  // Six decimals, since the last bits of the limit depend on the machine's trigonometry.
  return std::clamp(std::round(detail::smoothing::gamma_limit(p) / 2 * 1e6) / 1e6, 0.0,
                    kDefaultGamma);
}

}  // namespace

// An error's modes z solve z^m = 1 - gamma / h(z), where m is the seasonality and h - 1 is the
// response of the level and the trend. One lies on the unit circle if gamma = 2 Re h and
// m arg z + 2 atan2(Re h, -Im h) is a whole number of turns. Both rise with arg z, so the first
// turn gives the least such gamma.
double detail::smoothing::gamma_limit(const HoltWintersParams& p) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const auto m = static_cast<double>(p.seasonality);
  std::complex<double> h;
  double low = 0;
  double high = kTurn / m;
  for (int i = 0; i < 40; ++i) {
    const double angle = std::midpoint(low, high);
    const std::complex<double> z = std::polar(1.0, angle);
    h = 1.0 + (p.alpha.value_or(kWarmupAlpha) *
               (1.0 + (p.beta.value_or(0) * p.damping * z / (z - p.damping))) / (z - 1.0));
    ((m * angle) + (2 * std::atan2(h.real(), std::abs(h.imag()))) < kTurn ? low : high) = angle;
  }
  return 2 * h.real();
}

const Declaration<HoltWinters::Params>& HoltWinters::declaration() {
  constexpr Range kShare = at_least(0).at_most(1);
  static const auto declared =
      Declaration<Params>("holt_winters", "Forecasts from a smoothed level, trend and season.")
          .param("alpha", &Params::alpha, kShare,
                 "How fast the level follows. If not given, it adapts to the series.")
          .evolves()
          .former_default(0.3)
          .param("beta", &Params::beta, kShare,
                 "How fast the trend follows. Without it there is no trend.")
          .evolves()
          .param("gamma", &Params::gamma, kShare,
                 "How fast the season follows. If not given, it adapts along with alpha. With a "
                 "given alpha it is 0.3, or half of the most that is stable if that is less.")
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
                 "time. Without it each row is a step, also one with no value.")
          .param("initial_level", &Params::initial_level,
                 "The level before the first row, in place of a warm-up.")
          .param("initial_trend", &Params::initial_trend,
                 "The trend that goes with initial_level: 0 if not given.")
          .param("initial_seasonal", &Params::initial_seasonal,
                 "The season that goes with initial_level, from the first row's phase on: flat if "
                 "not given.")
          .param("initial_error", &Params::initial_error, at_least(0),
                 "The initial state is dropped for a warm-up if the root mean square error of the "
                 "first two seasons, or of 32 readings if that is more, exceeds this.")
          .param("average_season", &Params::average_season,
                 "Whether a season from a warm-up is learnt as it is without alpha: as the mean of "
                 "the seasons so far, until there are 1 / gamma of them.")
          .param("gate", &Params::gate, above(0),
                 "A value whose squared error is above this many variances is an outlier. If not "
                 "given: 100 where the rates adapt, and otherwise no gate.")
          .evolves()
          .output("forecast", "The forecast at the horizon, made before learning from the row.")
          .output("residual", "The value less the forecast for this row, whatever the horizon.")
          .details(
              "Without alpha, several rates run side by side, and those with the least squared "
              "error over about 1,000 rows forecast; repeating the last value is among them. With "
              "alpha, the recursions are those of statsmodels' ExponentialSmoothing, which a fast "
              "trend with a long season makes unstable: keep alpha * beta under (6 / "
              "seasonality)^2, or damp the trend. Without initial_level, the first season (and one "
              "more step with a trend, or two rows with no season) is a warm-up with missing "
              "outputs. A row with no value is a step, and outputs the forecast; give step if rows "
              "can be absent. With step and a job's timezone, a season of whole days follows local "
              "time. A lone outlier counts as missing, the level jumps to a second in a row, and "
              "one that recurs a season later is learnt. A multiplicative model needs a positive "
              "level. To look ahead from the last row, call forecast(). State: about 120 bytes, "
              "and 8 for each step of the season. Adaptive rates add 192 bytes, or with a season "
              "768 and 24 a step (32 with a trend); average_season adds 8 a step (16 with a "
              "trend).")
          .fit(detail::fit_holt_winters)
          .example({{"beta", 0.1}, {"seasonality", 12}})
          .example({})
          .example({{"alpha", 0.3}, {"beta", 0.1}, {"seasonality", 4}, {"gate", 25}})
          .example({{"beta", 0.1},
                    {"seasonality", 5},
                    {"multiplicative", true},
                    {"damping", 0.9},
                    {"horizon", 3},
                    {"step", "1s"}})
          .example({{"seasonality", 2},
                    {"initial_level", 1},
                    {"initial_seasonal", Value::list({-1, 1})}})
          .example({{"alpha", 0.3},
                    {"beta", 0.1},
                    {"gamma", 0.1},
                    {"seasonality", 3},
                    {"initial_level", 1},
                    {"initial_error", 0.5},
                    {"average_season", true}});
  return declared;
}

HoltWinters::HoltWinters(Params given)
    : OperatorBase(std::move(given)),
      alpha_(params().alpha.value_or(kWarmupAlpha)),
      gamma_(gamma_of(params())) {
  const Params& p = params();
  const std::vector<double>& season = p.initial_seasonal.numbers();
  if (!p.step.empty() && !p.step.is_duration()) refuse("step must be a duration, such as \"1h\"");
  if (p.seasonality == 0 && (p.gamma || p.multiplicative)) {
    refuse("gamma and multiplicative are for a season, so give seasonality too");
  }
  if (p.seasonality == 0 && p.average_season.value_or(false))
    refuse("average_season needs seasonality");
  if (p.initial_error && !p.initial_level) refuse("initial_error needs initial_level");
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
  if (!is_level(p, p.initial_level.value_or(1))) {
    refuse("initial_level must be positive when multiplicative");
  }
}

HoltWinters::State HoltWinters::initial() const {
  const Params& p = params();
  State state;
  if (!p.initial_level) return state;
  state.level = *p.initial_level;
  state.trial.open = p.initial_error.has_value();
  state.trend = p.initial_trend.value_or(0);
  state.season = p.initial_seasonal.numbers();
  state.season.resize(static_cast<std::size_t>(p.seasonality), p.multiplicative ? 1 : 0);
  return state;
}

HoltWinters::Output HoltWinters::update(State& state, double x, Time time) const {
  if (needs_time()) state.time = std::max(state.time, time);
  const bool learns = detail::is_usable(x);
  if (state.step < 0) {
    if (is_missing(state.level) && !learns) return {};
    state.origin = state.time;
  }
  const std::int64_t step = needs_time() ? step_at(state, {}) : std::min(state.step + 1, kLastStep);
  const bool is_early = is_missing(state.level) && state.step < 0;
  const Output output = advance(state, step, x);
  if (!learns) return output;
  if (state.trial.open) return test_initial_state(state, x, output);
  if (is_early || !state.trial.values.empty()) screen_first_readings(state, x);
  return output;
}

HoltWinters::Output HoltWinters::advance(State& state, std::int64_t step, double x) const {
  const bool learns = detail::is_usable(x);
  if (is_missing(state.level)) {
    state.step = step;
    if (learns) warm_up(state, step, x);
    return {};
  }

  const double now = expected(state, step);
  const double ahead = params().horizon == 1 ? now : expected(state, step + params().horizon - 1);
  const double kept = learns ? screen(state, step, x, now) : kMissing;
  if (!state.warmup.empty()) extend_warmup(state, step, is_missing(kept) ? now : kept);
  if (!detail::smoothing::runs_candidates(params(), state)) {
    if (!state.adaptive.candidates.empty()) state.adaptive = {};
    learn(state, step, kept);
  } else if (!detail::smoothing::adapt(params(), state, step, kept)) {
    restart(state);
  }
  if (std::ssize(state.warmup) == 2 * params().seasonality && !state.warmup.empty()) start(state);
  return {ahead, is_missing(x) ? kMissing : x - now};
}

void HoltWinters::change_clocks(State& state, Duration change) const {
  const Duration length = params().step.duration();
  std::int64_t season = 0;
  if (change == Duration{} || state.step < 0 ||
      __builtin_mul_overflow(length.count(), params().seasonality, &season) || season == 0 ||
      Duration{season} % std::chrono::days{1} != Duration{}) {
    return;
  }
  if (is_missing(state.level)) {
    state.origin = std::min(state.origin - change, state.time);
    return;
  }
  // Steps never go back, so treat an hour back as a season less an hour forward: the same phase.
  // The last step moves too, so that the trend still follows elapsed time.
  if (change < Duration{}) change += Duration{season};
  state.warmup = {};
  state.origin -= change;
  const std::int64_t steps = std::min((change + (length / 2)) / length, kLastStep - state.step);
  state.step += steps;
  if (state.errors.step >= 0) state.errors.step += steps;
}

std::vector<double> HoltWinters::forecast(const State& state, Extent horizon) const {
  if (needs_time()) {
    return {state.step < 0 ? kMissing : expected(state, step_at(state, horizon.duration()))};
  }
  std::vector<double> values(static_cast<std::size_t>(horizon.rows()));
  std::int64_t step = state.step;
  // An initial state that no reading has tested may belong to another series.
  const bool is_untested = state.trial.open && state.trial.values.empty();
  for (double& value : values) value = is_untested ? kMissing : expected(state, ++step);
  return values;
}

std::int64_t HoltWinters::step_at(const State& state, Duration after_last) const {
  const auto length = static_cast<std::uint64_t>(params().step.duration().count());
  const std::uint64_t since =
      detail::elapsed(state.origin, state.time) + static_cast<std::uint64_t>(after_last.count());
  const std::uint64_t nearest = std::min<std::uint64_t>((since + (length / 2)) / length, kLastStep);
  return std::max(state.step, static_cast<std::int64_t>(nearest));
}

/// The level that the trend leads to by `step`.
double HoltWinters::base(const State& state, std::int64_t step) const {
  return state.level + (detail::smoothing::trend_steps(params(), step - state.step) * state.trend);
}

double HoltWinters::expected(const State& state, std::int64_t step) const {
  const double level = base(state, step);
  if (state.season.empty()) return level;
  const double season = state.season[phase(state, step)];
  return params().multiplicative ? level * season : level + season;
}

/// Advances to `step`, and updates the components from `x` unless it is missing.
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

  bool valid = true;
  if (!is_missing(x)) {
    double adjusted = x;
    if (!state.season.empty()) {
      double& season = state.season[phase(state, step)];
      adjusted = shows_level(p, x, season) ? without(p, x, season) : before;
      season = (gamma_ * without(p, x, before)) + ((1 - gamma_) * season);
      valid = !is_missing(season);
    }
    state.level = (alpha_ * adjusted) + ((1 - alpha_) * before);
    state.trend += p.beta.value_or(0) * alpha_ * (adjusted - before);
  }
  if (new_season && !p.multiplicative) drop_offset(state);
  if (!valid || !is_level(p, state.level) || is_missing(state.trend)) {
    restart(state);
  }
}

void HoltWinters::check(const State& state) const {
  const Params& p = params();
  require(state.step >= -1 && state.step <= kLastStep, "step must be from -1 to 2^62");
  require(state.origin <= state.time, "origin must not be after time");
  const Errors& errors = state.errors;
  require(detail::is_count(errors.count) && errors.variance >= 0 && errors.peak >= 0 &&
              std::ranges::is_sorted(errors.outliers),
          "errors must have no negative count, variance or peak, and its outliers in order");
  require(errors.step >= -1 && errors.step <= state.step, "errors' step must be from -1 to step");
  const Trial& trial = state.trial;
  require(
      trial.steps.size() == trial.values.size() && std::ranges::is_sorted(trial.steps) &&
          (trial.steps.empty() || (trial.steps.front() >= 0 && trial.steps.back() <= state.step)),
      "trial must have a step for each value, in order from 0 to step");
  require(state.adaptive.leader < std::max<std::size_t>(1, state.adaptive.candidates.size()),
          "leader must be one of the candidates");
  require(!is_missing(state.trend), "trend must not be missing");
  require(std::ranges::all_of(state.warmup, detail::is_usable),
          "warmup must have no value that is missing or past 1e145");
  if (is_missing(state.level)) {
    require(state.season.empty() && state.warmup.size() <= warmup_steps(p) &&
                std::cmp_less_equal(state.warmup.size(), state.step + 1),
            "without a level, season must be empty and warmup must have at most a value a step");
  } else {
    require(std::cmp_equal(state.season.size(), p.seasonality),
            "with a level, season must have a number for each phase");
    require(
        state.warmup.empty() ||
            (std::ssize(state.warmup) == state.step + 1 && state.step + 1 < 2 * p.seasonality),
        "with a level, warmup must be empty, or have a value for each step of under two seasons");
    require(is_level(p, state.level) && detail::all_finite(state.season),
            "level and season must be numbers, and level positive when multiplicative");
  }
}

}  // namespace stillwell
