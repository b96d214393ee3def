#include "stillwell/operators/seasonal.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>

#include "decomposition.hpp"

namespace stillwell {
namespace {

/// Each line's time constant, in blocks.
constexpr std::array kLineMemories{16.0, 6.0, 2.5, 1.0};
/// A score past the first is clipped, and one past the second is not learnt from.
constexpr double kClippedScore = 3.5;
constexpr double kIgnoredScore = 8;
/// Scores count towards a level shift by what they exceed this.
constexpr double kShiftAllowance = 1.5;
/// The rows for which a shift is left in the residual once it is evident, for a detector to see.
constexpr double kHeldRows = 60;
/// No phase has less than this share of the spread of all phases, since the trend and the season
/// have errors of their own. In a rounded series, dither makes up a larger share.
constexpr double kLeastSpread = 0.15;
constexpr double kDitheredSpread = 0.4;
/// A fit that leaves this many times less noise than the last one replaces the trend.
constexpr double kCalmer = 2;
/// The most that the median of the last scores can be.
constexpr double kLastingScore = 5;

/// A residual, with what is needed to judge it.
struct SeasonalMiss {
  double residual;
  /// The phase's spread, as a multiple of the scale.
  double spread;
  /// The standard deviations of the dither, and of the residual with the dither.
  double dither;
  double deviation;
  /// Whether the residual is within two steps of the rounding, and so no outlier.
  bool is_small;
};

/// The standard deviation, or the precision of the level for a series with no noise.
double usable_scale(const Seasonal::Trend& trend) {
  return std::max(
      {trend.scale, trend.least_scale, 1e-12 * std::abs(trend.lines[trend.leader].level), 1e-150});
}

void learn_rounding(Seasonal::Rounding& rounding, double x) {
  ++rounding.count;
  const double change = std::abs(x - std::exchange(rounding.last, x));
  rounding.repeats |= change == 0;
  if (!(change > 0)) return;
  const double step = rounding.step > 0 ? rounding.step : change;
  rounding.step = std::min(std::max(change, step / 2), 1.03 * step);
}

double step_of(const Seasonal::Rounding& rounding) { return rounding.repeats ? rounding.step : 0; }

/// Uniform noise with a variance of 1, from the SplitMix64 generator.
double dither_for(std::uint64_t count) {
  std::uint64_t bits = count * 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return std::numbers::sqrt3 * ((static_cast<double>(bits >> 11U) * 0x1p-52) - 1);
}

SeasonalMiss miss_of(const Seasonal::State& state, double residual, double spread) {
  const double scale = usable_scale(state.trend);
  const double noise = std::max(spread, kLeastSpread) * scale;
  double dither = 0;
  const double step = step_of(state.rounding);
  if (step > 0) {
    // The steps of a series with no noise are its season, not rounding.
    const double rounding = std::min(step / std::sqrt(12.0), 5 * state.trend.scale);
    const double lacking = std::max(0.0, (kDitheredSpread * kDitheredSpread) - (spread * spread));
    dither = std::max(rounding, state.trend.scale * std::sqrt(lacking));
  }
  return {residual, spread, dither, std::sqrt((noise * noise) + (dither * dither)),
          std::abs(residual) < 2 * step};
}

/// Where most of the last residuals were huge, the scale is out of date, and they replace it.
double score_of(const Seasonal::State& state, const SeasonalMiss& miss) {
  auto misses = state.trend.misses;
  double deviation = miss.deviation;
  const auto is_huge = [&](double size) { return size > kLastingScore * deviation; };
  if (2 * std::ranges::count_if(misses, is_huge) > std::ssize(misses)) {
    deviation = detail::decomposition::middle(misses) / kLastingScore;
  }
  return (miss.residual + (miss.dither * dither_for(state.rounding.count))) / deviation;
}

void push_newest(std::span<double> values, double x) {
  std::ranges::copy(values.subspan(1), values.begin());
  values.back() = x;
}

Seasonal::Trend first_trend(const detail::Seasons::Fit& fit, double time) {
  const double age = std::max(fit.count, 24.0);
  Seasonal::Trend trend{.time = time, .age = age, .level_age = age, .scale = fit.noise};
  trend.lines.fill({fit.level, fit.slope, fit.level, fit.slope, 0});
  trend.recent.fill(fit.level);
  return trend;
}

/// Corrects each line by `y`, which comes `bins` after the last value. Lines are judged by what
/// they foresaw at the start of the block, so that none gains by following correlated noise.
void smooth_lines(Seasonal::Trend& trend, double y, double scale, double bins, double block) {
  const double limit = kClippedScore * scale;
  const double weight = std::min(bins, block / 8);
  const double judging = weight / std::min(trend.age, 32 * block);
  // While there are few values, these gains fit a line to all of them by least squares.
  const double level_gain = std::max(4 / trend.age, 1 / trend.level_age);
  const double slope_gain = 6 / (trend.age * trend.age);
  for (std::size_t i = 0; i < trend.lines.size(); ++i) {
    Seasonal::Line& line = trend.lines[i];
    line.level += bins * line.slope;
    line.held_level += bins * line.held_slope;
    if (std::abs(y - line.level) > kIgnoredScore * scale) {
      line.loss += judging * ((limit * limit) - line.loss);
      continue;
    }
    const double miss = std::min(std::abs(y - line.held_level), limit);
    line.loss += judging * ((miss * miss) - line.loss);
    const double error = std::clamp(y - line.level, -limit, limit);
    const double gain = 1 / (kLineMemories[i] * block);
    line.level += std::min(0.5, weight * std::max(gain, level_gain)) * error;
    line.slope += weight * std::max(gain * gain / 3, slope_gain) * error;
  }
}

void start_block(Seasonal::Trend& trend) {
  trend.block_age = 0;
  for (Seasonal::Line& line : trend.lines) {
    line.held_level = line.level;
    line.held_slope = line.slope;
  }
  const auto* best = std::ranges::min_element(trend.lines, {}, &Seasonal::Line::loss);
  trend.leader = static_cast<std::uint8_t>(best - trend.lines.data());
}

/// Moves all lines to the recent median, with the slope that the shift has disturbed least.
void shift_level(Seasonal::Trend& trend, double bins) {
  auto recent = trend.recent;
  const double level = detail::decomposition::middle(recent);
  const double slope = trend.lines[1].slope;
  const double age = bins * static_cast<double>(recent.size());
  trend.lines.fill({level + (slope * age / 2), slope, 0, 0, trend.lines[trend.leader].loss});
  trend.shift = 0;
  trend.level_age = age;
  start_block(trend);
}

void follow_trend(Seasonal::Trend& trend, double y, const SeasonalMiss& miss, double bins,
                  double block) {
  const double weight = std::min(bins, block / 24);
  trend.age += weight;
  trend.block_age += weight;
  trend.level_age += weight;
  smooth_lines(trend, y, std::max(miss.deviation, usable_scale(trend)), bins, block);
  push_newest(trend.recent, y);
  push_newest(trend.misses, std::abs(miss.residual));

  const double score = miss.residual / miss.deviation;
  const double clipped = std::clamp(score, -kClippedScore, kClippedScore);
  const double up = std::max(trend.shift, 0.0) + (weight * (clipped - kShiftAllowance));
  const double down = std::max(-trend.shift, 0.0) - (weight * (clipped + kShiftAllowance));
  trend.shift = up > down ? std::max(up, 0.0) : -std::max(down, 0.0);
  trend.shift = std::clamp(trend.shift, -2 * block, 2 * block);
  if (std::abs(trend.shift) > block / 2) {
    const bool is_held = ++trend.shift_rows < kHeldRows;
    if (!is_held && std::abs(trend.shift) >= 2 * block) shift_level(trend, weight);
    return;
  }
  trend.shift_rows = 0;

  if (miss.is_small || std::abs(score) < kIgnoredScore) {
    const double rate = std::max(weight / (16 * block), 1 / trend.scale_rows++);
    const double size =
        miss.is_small ? miss.residual : std::min(std::abs(score), 5.0) * miss.deviation;
    const double kept = std::max(0.5, 1 - (rate * miss.spread * miss.spread));
    trend.scale = std::sqrt((kept * trend.scale * trend.scale) + (rate * size * size));
  }
  if (trend.block_age >= block) start_block(trend);
}

}  // namespace

Value detail::to_value(const Periods& periods) {
  Value::List items;
  items.reserve(periods.all.size());
  for (const Extent& period : periods.all) items.push_back(to_value(period));
  return items;
}

void detail::from_value(const Value& value, Periods& out) {
  out.all.clear();
  for (const Value& item : value.is<Value::List>() ? value.as_list() : Value::List{value}) {
    from_value(item, out.all.emplace_back());
  }
}

const Declaration<Seasonal::Params>& Seasonal::declaration() {
  static const auto declared =
      Declaration<Params>("seasonal", "Splits a series into a trend, seasons and a residual.")
          .param("periods", &Params::periods, at_least(2).at_most(1e9),
                 "The length of a season, or a list of up to 8: all in rows, or all durations. "
                 "Without times, give them in rows.")
          .param("cycles", &Params::cycles, at_least(3).at_most(64),
                 "The cycles of the longest period that the seasons are learnt from. Fewer follow "
                 "a changing season sooner, and more are less noisy.")
          .output("score",
                  "The residual in robust standard deviations for its phase, with its sign. A "
                  "chain passes it on, and it is the output to give a detector.")
          .output("residual", "The value less expected.")
          .output("expected", "The trend plus the season, before learning from the row.")
          .output("trend", "The level without the seasons.")
          .output("season", "The sum of the seasons, each of which averages 0.")
          .details(
              "Periods that are durations, as the defaults are, need times. For a series without "
              "times, give periods in rows, such as periods=24 or periods=[24, 168]. "
              "The seasons come from a classical decomposition of the last cycles, which is "
              "repeated as they pass: a moving average is removed, each phase is averaged without "
              "its outliers, and detail that does not repeat from cycle to cycle is shrunk away. "
              "The noise's spread at each phase is learnt in the same way. In a series that "
              "repeats values, such as counts, the score is dithered by the step of the rounding, "
              "or more at a phase with almost no noise, so that its distribution is alike at all "
              "phases. The dither is the same in every run. "
              "The trend is Holt's line through what the seasons leave, at whichever of four slow "
              "rates has forecast best. So a spike leaves no mark. A large level shift stays in "
              "the residual for at least 64 rows, or a quarter of the shortest period if that is "
              "longer, for a detector to see, and then the trend jumps to it. After its first 8 "
              "rows, a shift scores about 5 at most. Cycles of garbage or of an outage are left "
              "out, and a lasting change of scale is learnt within about three cycles. "
              "All outputs are missing until two cycles of the longest period and 24 rows have "
              "passed, which is two weeks by default; periods=\"1d\" starts after two days. A "
              "level shift during that time takes two more cycles to clear. Durations allow gaps "
              "and uneven times, and whole days follow the job's timezone. Time is cut into bins "
              "as wide as the usual interval between the first 16 rows, but at most 1,440 in a "
              "lone period, or 288 in the shortest of several. If for a whole cycle the rows need "
              "bins over three times as wide or as narrow, the warm-up starts again. A period of "
              "under two bins is left out. A row with no value is a step, and outputs expected, "
              "trend and season. Seasons add, so take the logarithm of a series whose seasons "
              "multiply. State: 8 bytes for each bin of those cycles and two more; by default 15 "
              "KB for hourly rows, and at most 170 KB.")
          .example({{"periods", 24}})
          .example({})
          .example({{"periods", Value::list({4, 10.5})}, {"cycles", 3}})
          .example({{"periods", Value::list({"10s", "1m"})}});
  return declared;
}

Seasonal::Seasonal(Params given) : OperatorBase(std::move(given)) {
  const std::vector<Extent>& periods = params().periods.all;
  if (periods.empty() || periods.size() > 8) refuse("periods must have from 1 to 8 lengths");
  const bool is_timed = periods.front().is_duration();
  plan_.periods.reserve(periods.size());
  for (const Extent& period : periods) {
    if (period.empty() || period.is_duration() != is_timed) {
      refuse("periods must be all numbers of rows, or all durations");
    }
    const Duration length = period.duration();
    plan_.periods.push_back(is_timed ? std::chrono::duration<double>(length).count()
                                     : period.rows());
    is_local_ |= is_timed && length % std::chrono::days{1} == Duration{};
  }
  std::ranges::sort(plan_.periods);
  if (std::ranges::adjacent_find(plan_.periods) != plan_.periods.end()) {
    refuse("periods has the same length twice");
  }
  if (plan_.periods.back() > 10'000 * plan_.periods.front()) {
    refuse("the longest of periods must be at most 10,000 times the shortest");
  }
  const double timed_resolution = periods.size() == 1 ? 1440 : 288;
  plan_.cycles = params().cycles;
  plan_.resolution = is_timed ? timed_resolution : plan_.periods.front();
  plan_.interval = is_timed ? 0 : 1;
  plan_.has_spreads = true;
}

Seasonal::Output Seasonal::update(State& state, double x, Time time) const {
  const double now = needs_time() ? state.clock.advance(time) : state.rows++;
  const double value = std::clamp(x, -detail::kLargestReading, detail::kLargestReading);
  detail::Seasons& seasons = state.seasons;
  Trend& trend = state.trend;
  Output output;
  if (!is_missing(trend.time)) {
    const double block = std::max(24.0, seasons.shortest(plan_) / 4);
    // Through a long gap, the trend runs on only as far as its slope can be trusted.
    const double bins = std::clamp((now - trend.time) / seasons.width, 0.0, 32 * block);
    const Line& line = trend.lines[trend.leader];
    output.trend = line.level + (bins * line.slope);
    output.season = seasons.at(plan_, now);
    output.expected = output.trend + output.season;
    if (is_missing(x)) return output;
    output.residual = x - output.expected;
    const SeasonalMiss miss =
        miss_of(state, value - output.expected, seasons.spread_at(plan_, now));
    output.score = score_of(state, miss);
    follow_trend(trend, value - output.season, miss, bins, block);
    trend.time = now;
  }
  if (is_missing(x)) return output;
  learn_rounding(state.rounding, value);
  using enum detail::Seasons::Learnt;
  const double old_noise = seasons.fit.noise;
  const auto learnt = seasons.add(plan_, now, value);
  // The trend starts afresh with the seasons, and when they have got rid of a disturbance.
  const bool is_calmer = old_noise > kCalmer * std::max(seasons.fit.noise, step_of(state.rounding));
  if (learnt == NewRegime || learnt == NewBins || is_calmer) trend = {};
  if (learnt != Nothing && seasons.complete) {
    if (is_missing(trend.time)) trend = first_trend(seasons.fit, now);
    trend.least_scale = 0.7 * seasons.fit.noise;
  }
  return output;
}

void Seasonal::check(const State& state) const {
  state.clock.check();
  state.seasons.check(plan_);
  require(state.rows >= 0 && state.rows <= 0x1p53, "rows must be from 0 to 2^53");
  require(state.trend.leader < state.trend.lines.size(), "leader must be one of the lines");
  require(is_missing(state.trend.time) || state.seasons.complete, "a trend needs complete seasons");
  require(std::ranges::none_of(state.trend.recent, is_missing) &&
              std::ranges::none_of(state.trend.misses, is_missing),
          "recent and misses must be numbers");
}

}  // namespace stillwell
