#include "stillwell/operators/histogram.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace stillwell {

const Declaration<Histogram::Params>& Histogram::declaration() {
  static const auto declared =
      detail::DecayRule::declare(
          Declaration<Params>("histogram",
                              "Counts values in bins, and ranks each among those before it.")
              .param("edges", &Params::edges,
                     "The edges of fixed bins, rising. Unless given, the bins adapt to the data.")
              .param("bins", &Params::bins, at_least(8).at_most(10'000),
                     "How many bins adapt to the data. Unless given, 100."))
          .output("rank", "The share of earlier values under this one, or missing for the first.")
          .details(
              "As in NumPy, a bin includes its left edge, and the last one its right edge too. "
              "Values outside fixed edges count in underflow and overflow. rank takes a bin's "
              "values to be spread evenly over it, and for a value outside it takes half of those "
              "on that side. Bins that adapt cover all values and hold similar shares of them. One "
              "with equal edges holds just that value, of which rank takes half. Counts and ranks "
              "are exact up to bins / 2 distinct values, and after that estimates. With 100 bins, "
              "ranks were off by 0.001 on average for Gaussian noise, and by at most 0.035 in 14 "
              "kinds of stream. With "
              "one of alpha, span, com and halflife, counts decay as in ew_sum. Without, states "
              "can be merged, and with edges exactly. A row costs O(bins). State: 16 bytes a bin.")
          .example({})
          .example({{"edges", Value::list({-3, -2, -1, 0, 1, 2, 3})}})
          .example({{"bins", 16}, {"alpha", 0.01}})
          .example({{"edges", Value::list({-1, 0, 1})}, {"halflife", "5s"}});
  return declared;
}

Histogram::Histogram(Params given)
    : OperatorBase(std::move(given)),
      rule_(params(), declaration().info(), detail::DecayRule::Need::Optional),
      bins_(static_cast<std::size_t>(params().bins.value_or(kDefaultBins))) {
  if (adapts()) return;
  if (params().bins) refuse("give edges or bins, not both");
  const std::vector<double>& edges = params().edges.numbers();
  if (params().edges.rank() != 1 || edges.size() < 2 ||
      std::ranges::adjacent_find(edges, std::greater_equal{}) != edges.end()) {
    refuse(
        "edges must be a list of two or more numbers, each greater than the last; for a number of "
        "bins that adapt, give bins");
  }
  bins_ = edges.size() - 1;
}

Histogram::State Histogram::initial() const {
  State state;
  state.edges = params().edges.numbers();
  if (!adapts()) state.counts.resize(bins_);
  return state;
}

void Histogram::check(const State& state) const {
  state.check();
  if (adapts()) {
    require(state.counts.size() <= bins_, "there are more counts than bins");
    require(state.underflow == 0 && state.overflow == 0,
            "underflow and overflow must be 0 where bins adapt");
  } else {
    require(state.edges == params().edges.numbers(), "edges must be those of the parameter");
  }
}

}  // namespace stillwell
