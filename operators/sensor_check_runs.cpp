#include <algorithm>

#include "sensor_check_parts.hpp"

namespace stillwell::sensing {
namespace {

/// A run at rest scores 1 at this many expected changes, plus a multiple of the usual run.
constexpr double kRunLimit = 9;
constexpr double kUsualRuns = 6;
/// Any other run scores 1 at a multiple of the 99th percentile of such runs, which has a floor.
constexpr double kActiveRunLimit = 2.4;
constexpr double kLeastLongRun = 4;
/// Longer runs are a habit of the series, not faults, if they take up this share of it.
constexpr double kHabit = 0.15;
/// The lead in repeats that makes a value the one at which the series rests.
constexpr double kRestVotes = 6;

/// The limit for a run, from the mean length of the run that a row is in.
double run_limit(const SensorCheck::Runs& runs) {
  return kRunLimit + (kUsualRuns * ratio(runs.squares, runs.exposure));
}

/// Adds a row with a chance of change, and the run that it ended, if any.
void learn(SensorCheck::Runs& runs, double chance, double ended, double overdue, double interval) {
  const double kept = 1 - (chance * std::min(1.0, interval / 600) / (2 * kMemoryRows));
  const double run = std::min(ended, 1.5 * run_limit(runs));
  runs.exposure = (kept * runs.exposure) + chance;
  runs.squares = (kept * runs.squares) + (run * run);
  runs.overdue = (kept * runs.overdue) + overdue;
}

void learn(SensorCheck::Chance& chance, bool changed, double kept) {
  chance.rows = (kept * chance.rows) + 1;
  chance.changes = (kept * chance.changes) + (changed ? 1 : 0);
}

/// Finds the most repeated value, by Boyer and Moore's majority vote.
void vote(SensorCheck::Repeats& repeats, double x) {
  if (repeats.votes <= 0) repeats.rest = x;
  repeats.votes = std::min(repeats.votes + (x == repeats.rest ? 1 : -1), kMemoryRows);
}

}  // namespace

double stuck_score(SensorCheck::State& state, const Reading& reading) {
  SensorCheck::Repeats& repeats = state.repeats;
  const bool changed = reading.change != 0;
  const SensorCheck::Chance& odds = repeats.resting ? repeats.hourly[reading.hour] : repeats.active;
  const double chance = odds.changes / (odds.rows + 1);
  // A fault moves a percentile no more than any long run does, so faults do not become normal.
  const double active_limit = kActiveRunLimit * (kLeastLongRun + repeats.active_runs.excess);
  const SensorCheck::Runs& runs = repeats.all_runs;
  const bool is_habit = runs.overdue > kHabit * runs.exposure;
  const double limit =
      repeats.resting ? run_limit(runs) : std::max(active_limit, is_habit ? run_limit(runs) : 0);
  const double ended = changed ? repeats.run : 0;
  repeats.run = changed ? 0 : repeats.run + chance;
  const bool is_usual = repeats.run < limit;
  if (is_usual) {
    const double overdue = !repeats.resting && ended > active_limit ? ended : 0;
    learn(repeats.all_runs, chance, ended, overdue, state.interval);
  }
  if (is_usual && !repeats.resting) {
    if (changed) learn_percentile(repeats.active_runs, kLeastLongRun, ended);
    learn(repeats.active, changed, 1 - (std::min(state.interval / kHour, 1.0) / kMemoryRows));
  }
  learn(repeats.hourly[reading.hour], changed,
        1 - (std::min(state.interval / kHour, 1.0) / kHourlyDays));
  if (changed) {
    repeats.resting = state.reading == repeats.rest && repeats.votes >= kRestVotes;
  } else if (repeats.resting || is_usual) {
    vote(repeats, state.reading);
  }
  return repeats.run / limit;
}

}  // namespace stillwell::sensing
