#include "stillwell/operators/adwin.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>

namespace stillwell {
namespace {

Adwin::Bucket whole_window(const Adwin::State& state) {
  Adwin::Bucket whole;
  for (const Adwin::Bucket& bucket : state.buckets) whole.absorb(bucket);
  return whole;
}

}  // namespace

const Declaration<Adwin::Params>& Adwin::declaration() {
  static const auto declared =
      Declaration<Params>("adwin",
                          "Detects a change of the mean by an adaptive window, as River's does.")
          .param("delta", &Params::delta, above(0).at_most(1),
                 "The significance of a test. Smaller values raise fewer alarms.")
          .evolves()
          .param("clock", &Params::clock, at_least(1), "The rows from one test to the next.")
          .param("max_buckets", &Params::max_buckets, at_least(1).at_most(10'000),
                 "How many buckets of each size are kept. More try more places for a change.")
          .param("min_window_length", &Params::min_window_length, at_least(0),
                 "The fewest rows on each side of a change.")
          .evolves()
          .param("grace_period", &Params::grace_period, at_least(0),
                 "A window of this many rows or fewer is not tested.")
          .evolves()
          .param("max_rows", &Params::max_rows, at_least(2).at_most(1e15),
                 "The most rows in the window. Beyond that, its oldest bucket is dropped.")
          .output("score",
                  "The largest difference between the means of an older and a newer part of the "
                  "window, as a share of what chance allows. It holds from one test to the next, "
                  "and is 0 before a window's first.")
          .output("alarm", "True on the row whose score passes 1.")
          .details(
              "The parameters, defaults and alarms are those of River's ADWIN, until the window "
              "reaches max_rows. As there, an alarm empties the window, and the bound has a term "
              "in the data's unit, made for values between 0 and 1: data on a much smaller scale "
              "is slow to raise an alarm. A wild value that raises none widens the bound for as "
              "long as it is in the window, which a lower max_rows cuts short. Values beyond 1e140 "
              "are passed over. State: 26 bytes, and 24 a bucket, with max_buckets for each "
              "doubling of the window: 2 kB after a million rows, and under 5 kB at the default "
              "max_rows. A test costs time in proportion to the buckets.")
          .example({{"max_rows", 1000}})
          .example({{"delta", 0.5}, {"clock", 1}, {"max_buckets", 2}, {"max_rows", 50}});
  return declared;
}

Adwin::Adwin(Params params) : OperatorBase(params) {
  if (params.max_rows <= params.grace_period || params.max_rows / 2 < params.min_window_length) {
    refuse(
        "max_rows must be more than grace_period and at least twice min_window_length, or "
        "nothing is tested");
  }
}

void Adwin::Bucket::absorb(const Bucket& other) {
  const double share = static_cast<double>(other.count) / static_cast<double>(count + other.count);
  const double gap = other.mean - mean;
  squares += other.squares + (static_cast<double>(count) * share * gap * gap);
  mean += share * gap;
  count += other.count;
}

// When there are too many buckets of one size, the two oldest merge into one of the next size.
void Adwin::insert(State& state, double x) const {
  std::vector<Bucket>& buckets = state.buckets;
  buckets.push_back({.count = 1, .mean = x});
  ++state.width;
  const std::ptrdiff_t most = params().max_buckets;
  auto newest = buckets.end() - 1;
  while (newest - buckets.begin() >= most && (newest - most)->count == newest->count) {
    newest -= most;
    newest->absorb(newest[1]);
    buckets.erase(newest + 1);
  }
  if (state.width > params().max_rows) {
    state.width -= buckets.front().count;
    buckets.erase(buckets.begin());
  }
}

// The window's moments are recomputed, so a dropped bucket leaves no rounding error in them.
double Adwin::best_cut(const State& state) const {
  const Bucket whole = whole_window(state);
  const auto width = static_cast<double>(whole.count);
  const double variance = whole.squares / width;
  const double confidence = std::log(2 * std::log(width) / params().delta);
  const auto least = static_cast<double>(params().min_window_length);

  double best = 0;
  double older = 0;
  double excess = 0;  // The older part's total deviation from the window's mean.
  for (std::size_t i = 0; i + 1 < state.buckets.size(); ++i) {
    const auto count = static_cast<double>(state.buckets[i].count);
    older += count;
    excess += count * (state.buckets[i].mean - whole.mean);
    const double newer = width - older;
    if (older < least || newer < least) continue;
    const double term = confidence * ((1 / (older - least + 1)) + (1 / (newer - least + 1)));
    const double bound = std::sqrt(2 * variance * term) + (2 * term / 3);
    best = std::max(best, std::abs(excess) * width / (older * newer * bound));
  }
  return best;
}

Value Adwin::derived(const State& state) const {
  const Bucket whole = whole_window(state);
  const auto width = static_cast<double>(whole.count);
  return Value::object({{"mean", width > 0 ? whole.mean : kMissing},
                        {"var", width > 0 ? whole.squares / width : kMissing}});
}

void Adwin::check(const State& state) const {
  const Params& p = params();
  require(state.untested >= 0 && state.untested < p.clock, "untested must be in [0, clock)");
  require(state.score >= 0 && state.score <= 1, "score must be in [0, 1]");
  require(state.width >= 0 && state.width <= p.max_rows, "width must be in [0, max_rows]");
  std::int64_t rest = state.width;
  std::int64_t previous = 0;
  std::int64_t alike = 0;
  for (const Bucket& bucket : state.buckets) {
    require(bucket.count > 0 && bucket.count <= rest, "the buckets' counts must add up to width");
    alike = bucket.count == previous ? alike + 1 : 1;
    require(std::has_single_bit(static_cast<std::uint64_t>(bucket.count)) &&
                (previous == 0 || bucket.count <= previous) && alike <= p.max_buckets,
            "counts must be powers of two that never rise, with at most max_buckets of each");
    require(
        std::abs(bucket.mean) <= 2 * kLargest && bucket.squares >= 0 && !is_missing(bucket.squares),
        "a bucket's mean must be within 1e140 of 0, and its squares finite and not negative");
    rest -= bucket.count;
    previous = bucket.count;
  }
  require(rest == 0, "the buckets' counts must add up to width");
}

}  // namespace stillwell
