#include "stillwell/operators/bins.hpp"

#include <functional>
#include <limits>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {

double Bins::fraction_below(std::ptrdiff_t bin, double x) const {
  if (is_point(bin)) return 0.5;
  const double left = edges.begin()[bin];
  const double right = edges.begin()[bin + 1];
  if (is_missing(right - left)) return ((x / 2) - (left / 2)) / ((right / 2) - (left / 2));
  return (x - left) / (right - left);
}

Bins::Place Bins::place(double x) const {
  const std::ptrdiff_t bin = find(x);
  const auto sum = [&](std::ptrdiff_t from, std::ptrdiff_t to) {
    return std::accumulate(counts.begin() + from, counts.begin() + to, 0.0);
  };
  double under = underflow / 2;
  double over = overflow / 2;
  if (bin < 0) {
    over = under + sum(0, std::ssize(counts)) + overflow;
  } else if (bin == std::ssize(counts)) {
    under = underflow + sum(0, bin) + over;
  } else {
    const double own = counts.begin()[bin];
    const double part = own * fraction_below(bin, x);
    under = underflow + sum(0, bin) + part;
    over = (own - part) + sum(bin + 1, std::ssize(counts)) + overflow;
  }
  const double total = under + over;
  return {bin, total > 0 ? under / total : kMissing, total};
}

// Flushes subnormal weights to 0. Rounding would keep them subnormal forever, which is slow.
void Bins::decay(double keep) {
  const auto decayed = [keep](double weight) {
    return weight * keep < std::numeric_limits<double>::min() ? 0 : weight * keep;
  };
  std::ranges::transform(counts, counts.begin(), decayed);
  underflow = decayed(underflow);
  overflow = decayed(overflow);
}

std::ptrdiff_t Bins::cut(double x) {
  const std::ptrdiff_t i = std::ranges::lower_bound(edges, x) - edges.begin();
  if (i == std::ssize(edges)) {
    if (i > 0) counts.push_back(0);
  } else if (edges.begin()[i] == x) {
    return i;
  } else if (i == 0) {
    counts.insert(counts.begin(), 0);
  } else {
    const double whole = count(i - 1);
    const double part = whole * fraction_below(i - 1, x);
    count(i - 1) = part;
    counts.insert(counts.begin() + i, whole - part);
  }
  edges.insert(edges.begin() + i, x);
  return i;
}

std::ptrdiff_t Bins::isolate(double x) {
  const std::ptrdiff_t bin = cut(x);
  if (!is_point(bin)) {
    edges.insert(edges.begin() + bin, x);
    counts.insert(counts.begin() + bin, 0);
  }
  return bin;
}

void Bins::shrink(std::size_t max_bins) {
  while (counts.size() > max_bins) {
    auto lightest = counts.begin();
    double least = counts[0] + counts[1];
    for (auto bin = counts.begin() + 1; bin + 1 != counts.end(); ++bin) {
      if (bin[0] + bin[1] < least) {
        lightest = bin;
        least = bin[0] + bin[1];
      }
    }
    *lightest = least;
    edges.erase(edges.begin() + (lightest - counts.begin()) + 1);
    counts.erase(lightest + 1);
  }
}

void Bins::add_edges_of(const Bins& other) {
  for (std::ptrdiff_t i = 0; i < std::ssize(other.edges); ++i) {
    if (other.is_point(i)) {
      isolate(other.edges.begin()[i]);
    } else {
      cut(other.edges.begin()[i]);
    }
  }
}

void Bins::merge(Bins other) {
  add_edges_of(other);
  other.add_edges_of(*this);
  std::ranges::transform(counts, other.counts, counts.begin(), std::plus{});
  underflow += other.underflow;
  overflow += other.overflow;
}

void Bins::check() const {
  require(edges.size() == (counts.empty() ? 0 : counts.size() + 1),
          "there must be one more edge than counts");
  require(std::ranges::none_of(edges, is_missing) && std::ranges::is_sorted(edges),
          "edges must be finite and sorted");
  for (std::ptrdiff_t bin = 0; bin < std::ssize(counts); ++bin) {
    require(!is_point(bin) || !is_point(bin + 1), "no edge may come three times");
  }
  const auto is_weight = [](double weight) { return weight >= 0 && weight <= 0x1p63; };
  require(std::ranges::all_of(counts, is_weight) && is_weight(underflow) && is_weight(overflow),
          "counts, underflow and overflow must be from 0 to 2^63");
}

}  // namespace stillwell::detail
