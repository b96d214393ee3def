#include "stillwell/operators/seasonal.hpp"

#include <algorithm>
#include <cmath>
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

/// The standard deviation, or the precision of the level for a series with no noise.
double usable_scale(const Seasonal::Trend& trend) {
  return std::max({trend.scale, 1e-12 * std::abs(trend.lines[trend.leader].level), 1e-150});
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
void smooth_lines(Seasonal::Trend& trend, double y, double bins, double block) {
  const double scale = usable_scale(trend);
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

void follow_trend(Seasonal::Trend& trend, double y, double score, double bins, double block) {
  const double weight = std::min(bins, block / 24);
  trend.age += weight;
  trend.block_age += weight;
  trend.level_age += weight;
  smooth_lines(trend, y, bins, block);
  std::ranges::copy(std::span{trend.recent}.subspan(1), trend.recent.begin());
  trend.recent.back() = y;

  const double clipped = std::clamp(score, -kClippedScore, kClippedScore);
  const double up = std::max(trend.shift, 0.0) + (weight * (clipped - kShiftAllowance));
  const double down = std::max(-trend.shift, 0.0) - (weight * (clipped + kShiftAllowance));
  trend.shift = up > down ? std::max(up, 0.0) : -std::max(down, 0.0);
  if (std::abs(trend.shift) >= 2 * block) shift_level(trend, weight);
  if (std::abs(trend.shift) > block / 2) return;

  const double rate = std::max(weight / (16 * block), 1 / trend.scale_rows++);
  trend.scale = usable_scale(trend) * std::sqrt(1 + (rate * (std::min(score * score, 25.0) - 1)));
  if (trend.block_age >= block) start_block(trend);
}

}  // namespace

Value to_value(const Periods& periods) {
  Value::List items;
  items.reserve(periods.all.size());
  for (const Extent& period : periods.all) items.push_back(detail::to_value(period));
  return items;
}

void from_value(const Value& value, Periods& out) {
  out.all.clear();
  for (const Value& item : value.is<Value::List>() ? value.as_list() : Value::List{value}) {
    detail::from_value(item, out.all.emplace_back());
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
          .output("residual", "The value less expected. A chain passes it on.")
          .output("expected", "The trend plus the season, before learning from the row.")
          .output("trend", "The level without the seasons.")
          .output("season", "The sum of the seasons, each of which averages 0.")
          .output("score", "The residual in robust standard deviations, with its sign.")
          .details(
              "The seasons come from a classical decomposition of the last cycles, which is "
              "repeated as they pass: a moving average is removed, each phase is averaged without "
              "its outliers, and detail that does not repeat from cycle to cycle is shrunk away. "
              "The trend is Holt's line through what the seasons leave, at whichever of four slow "
              "rates has forecast best. So a spike leaves no mark. A large level shift stays in "
              "the residual for 24 rows, or a quarter of the shortest period if that is longer, "
              "for a detector to see, and then the trend jumps to it. All outputs are missing "
              "until two cycles of the longest period and 24 rows have passed, which is two weeks "
              "by default; periods=\"1d\" starts after two days. A level shift during that time "
              "takes two more cycles to clear. Durations allow gaps and uneven "
              "times, and whole days follow the job's timezone. Time is cut into bins as wide as "
              "the usual interval between the first 16 rows, but at most 1,440 in a lone period, "
              "or 288 in the shortest of several. A period of under two bins is left out. A row "
              "with no value is a step, and outputs expected, trend and season. Seasons add, so "
              "take the logarithm of a series whose seasons multiply. State: 8 bytes for each bin "
              "of those cycles and one more; by default 13 KB for hourly rows, and at most 150 KB.")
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
    output.score = (value - output.expected) / usable_scale(trend);
    follow_trend(trend, value - output.season, output.score, bins, block);
    trend.time = now;
  }
  if (!is_missing(x) && seasons.add(plan_, now, value) && seasons.complete) {
    if (is_missing(trend.time)) trend = first_trend(seasons.fit, now);
    // The running scale ignores large errors, so alone it would be slow to grow.
    trend.scale = std::max(trend.scale, 0.7 * seasons.fit.noise);
  }
  return output;
}

void Seasonal::check(const State& state) const {
  state.clock.check();
  state.seasons.check(plan_);
  require(state.rows >= 0 && state.rows <= 0x1p53, "rows must be from 0 to 2^53");
  require(state.trend.leader < state.trend.lines.size(), "leader must be one of the lines");
  require(is_missing(state.trend.time) || state.seasons.complete, "a trend needs complete seasons");
  require(std::ranges::none_of(state.trend.recent, is_missing), "recent must be numbers");
}

}  // namespace stillwell
