#include "stillwell/operators/quantile_sketch.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <iterator>
#include <limits>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {
namespace {

std::size_t recent_capacity(std::size_t size) { return size / 4; }

/// The upper limit of `error`. The logarithm is unavoidable for a summary of fixed size.
double error_limit(std::int64_t count, std::size_t size) {
  const auto doublings = std::bit_width(static_cast<std::size_t>(count) / size);
  return 3 * static_cast<double>(doublings) / static_cast<double>(size);
}

}  // namespace

void QuantileSketch::add(double x, std::size_t size) {
  // A branchless binary search, because the comparisons are unpredictable.
  std::size_t place = 0;
  for (std::size_t n = recent.size() + 1; n > 1; n -= n / 2) {
    place += static_cast<std::size_t>(recent[place + (n / 2) - 1] <= x) * (n / 2);
  }
  recent.insert(recent.begin() + static_cast<std::ptrdiff_t>(place), x);
  if (recent.size() < recent_capacity(size)) return;
  absorb_recent();
  shrink(size);
}

void QuantileSketch::merge(const QuantileSketch& other, std::size_t size) {
  if (other.count() == 0) return;
  if (count() == 0) {
    *this = other;
    return;
  }
  QuantileSketch both;
  std::ranges::set_union(values, other.values, std::back_inserter(both.values));
  std::ranges::merge(recent, other.recent, std::back_inserter(both.recent));
  both.error = std::max(error, other.error);
  both.resize(both.values.size());
  for (const QuantileSketch* part : {static_cast<const QuantileSketch*>(this), &other}) {
    std::size_t next = 0;
    for (std::size_t i = 0; i < both.values.size(); ++i) {
      both.most_below[i] += part->most_under(next);
      if (next < part->values.size() && part->values[next] == both.values[i]) ++next;
      both.least_through[i] += part->least_under(next);
    }
  }
  both.absorb_recent();
  both.shrink(size);
  *this = std::move(both);
}

double QuantileSketch::quantile(double q) const {
  if (count() == 0) return kMissing;
  const double position = q * static_cast<double>(count() - 1);
  const auto rank = std::min(static_cast<std::int64_t>(position), count() - 1);
  const double fraction = position - static_cast<double>(rank);
  if (error > 0 || fraction == 0) return at(fraction < 0.5 ? rank : rank + 1);
  return std::lerp(at(rank), at(rank + 1), fraction);
}

// Treats the kept and the recent values as one sorted list. The result is the value before the
// first gap whose midpoint reaches the rank, so it is off by at most half a gap.
double QuantileSketch::at(std::int64_t rank) const {
  // How many recent values must lie below the gap before `values[i]` for it to reach `rank`.
  const auto needed = [&](std::size_t i) {
    return rank + 1 - ((least_under(i) + most_under(i) + 1) / 2);
  };
  const auto last_of = [&](std::int64_t n) { return recent[static_cast<std::size_t>(n - 1)]; };
  std::size_t low = 0;
  for (std::size_t high = values.size(); low < high;) {
    const std::size_t i = (low + high) / 2;
    const std::int64_t n = needed(i);
    if (n <= 0 || (n <= std::ssize(recent) && last_of(n) < values[i])) {
      high = i;
    } else {
      low = i + 1;
    }
  }
  const double kept = low > 0 ? values[low - 1] : -std::numeric_limits<double>::infinity();
  return needed(low) > 0 ? std::max(kept, last_of(needed(low))) : kept;
}

// Merges in place, from the largest value down. Ties leave unused slots, which are removed last.
void QuantileSketch::absorb_recent() {
  std::size_t kept = values.size();
  std::size_t fresh = recent.size();
  std::int64_t most = most_under(kept);
  const std::size_t end = kept + fresh;
  resize(end);
  std::size_t out = end;
  while (fresh > 0) {
    const bool is_kept = kept > 0 && values[kept - 1] >= recent[fresh - 1];
    const double value = is_kept ? values[kept - 1] : recent[fresh - 1];
    const std::int64_t through = least_under(kept) + static_cast<std::int64_t>(fresh);
    if (is_kept) most = most_below[--kept];
    while (fresh > 0 && recent[fresh - 1] == value) --fresh;
    set(--out, {value, most + static_cast<std::int64_t>(fresh), through});
  }
  const std::size_t unused = out - kept;
  for (; unused > 0 && out < end; ++out) set(out - unused, entry(out));
  resize(end - unused);
  recent.clear();
}

// Raises `error` only as far as necessary. At its limit, more than `size` values are kept instead.
void QuantileSketch::shrink(std::size_t size) {
  const double limit = error_limit(count(), size);
  while (values.size() > size) {
    drop(values.size() - size);
    if (values.size() == size || error >= limit) return;
    error = std::clamp(1.1 * error, 1 / static_cast<double>(size), limit);
  }
}

// Drops up to `entries` entries, each only if the resulting gap satisfies the gap invariant.
void QuantileSketch::drop(std::size_t entries) {
  const std::int64_t total = count();
  const double factor = 4 * error * error;
  std::size_t last = 0;
  for (std::size_t i = 1; i + 1 < values.size(); ++i) {
    const auto under = static_cast<double>(least_through[last] - 1);
    const auto over = static_cast<double>(total - 1 - most_below[i + 1]);
    const auto width = static_cast<double>(most_below[i + 1] - least_through[last] + 1);
    if (entries > 0 && width * width <= factor * under * over) {
      --entries;
    } else {
      set(++last, entry(i));
    }
  }
  set(++last, entry(values.size() - 1));
  resize(last + 1);
}

void QuantileSketch::check(std::size_t size) const {
  require(most_below.size() == values.size() && least_through.size() == values.size(),
          "most_below and least_through must have one entry for each of values");
  require(recent.size() < recent_capacity(size), "recent must hold less than a quarter of size");
  require(std::ranges::none_of(values, is_missing) && std::ranges::none_of(recent, is_missing),
          "values and recent must be finite");
  require(std::ranges::adjacent_find(values, std::greater_equal{}) == values.end() &&
              std::ranges::is_sorted(recent),
          "values must rise, and recent must be sorted");
  require(error >= 0 && !is_missing(error), "error must be finite and not negative");
  const std::int64_t total = least_under(values.size());
  require(most_under(0) == 0 && total < std::int64_t{1} << 61, "ranks must be from 0 to 2^61");
  for (std::size_t i = 0; i < values.size(); ++i) {
    require(least_under(i) < least_through[i] && most_below[i] < most_under(i + 1) &&
                least_under(i) <= most_below[i],
            "the bounds on ranks must rise with the values");
  }
}

}  // namespace stillwell::detail
