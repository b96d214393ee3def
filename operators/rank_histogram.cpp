#include "stillwell/operators/rank_histogram.hpp"

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {
namespace {

template <class T>
auto at(std::vector<T>& items, std::size_t index) {
  return items.begin() + static_cast<std::ptrdiff_t>(index);
}

}  // namespace

// A branchless binary search, because the comparisons are unpredictable.
std::size_t RankHistogram::lower_bound_bin(double x) const {
  if (high.empty()) return 0;
  std::size_t base = 0;
  for (std::size_t n = high.size(); n > 1; n -= n / 2) {
    base += static_cast<std::size_t>(high[base + (n / 2) - 1] < x) * (n / 2);
  }
  return base + static_cast<std::size_t>(high[base] < x);
}

void RankHistogram::add(double x, std::size_t max_bins) {
  const std::size_t bin = lower_bound_bin(x);
  if (bin == high.size() || x < low[bin]) {
    low.insert(at(low, bin), x);
    high.insert(at(high, bin), x);
    through.insert(at(through, bin), before(bin));
  }
  for (std::size_t i = bin; i < through.size(); ++i) ++through[i];
  if (high.size() <= max_bins) return;

  std::size_t lightest = 0;
  for (std::size_t i = 1; i + 1 < through.size(); ++i) {
    if (through[i + 1] - before(i) < through[lightest + 1] - before(lightest)) lightest = i;
  }
  low.erase(at(low, lightest + 1));
  high.erase(at(high, lightest));
  through.erase(at(through, lightest));
}

void RankHistogram::check() const {
  require(low.size() == high.size() && low.size() == through.size(),
          "low, high and through must have one entry for each bin");
  for (std::size_t i = 0; i < low.size(); ++i) {
    require(low[i] <= high[i] && (i == 0 || high[i - 1] < low[i]), "bins must be sorted and apart");
    require(through[i] > before(i), "no bin may be empty");
  }
}

}  // namespace stillwell::detail
