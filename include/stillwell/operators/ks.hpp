#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/core/ring.hpp"
#include "stillwell/operators/alarm_budget.hpp"
#include "stillwell/operators/long_run_variance.hpp"
#include "stillwell/operators/rank_histogram.hpp"

namespace stillwell {

enum class KsReference : std::uint8_t { Sliding, Frozen, History };

struct KsParams {
  std::int64_t window = 50;
  std::int64_t reference_size = 200;
  double alpha = 1e-5;
  KsReference reference = KsReference::Sliding;
  Array sample{};
  std::optional<double> false_alarm_rate{};
};

/// The two-sample Kolmogorov-Smirnov test of the newest values against earlier ones.
class Ks : public detail::BuiltIn<Ks, KsParams> {
 public:
  using Reference = KsReference;

  struct Output {
    double score = kMissing;
    double pvalue = kMissing;
    Flag alarm{};
    STILLWELL_FIELDS(score, pvalue, alarm)
  };

  struct State {
    Ring<double> window;
    /// A sliding reference is kept in `reference`, and the other kinds in `histogram`.
    Ring<double> reference;
    detail::RankHistogram histogram;
    /// Rows until the next alarm is possible. With a sliding reference, that many consecutive rows
    /// must pass the test. Otherwise it counts down until post-alarm values start to leave the
    /// window.
    std::int64_t hold = 0;
    /// For frozen and history references: whether there has been an alarm, and the values that
    /// arrived after the last alarm and have left the window.
    bool alarmed = false;
    detail::RankHistogram since_alarm;
    /// The long-run variances of the values' ranks, and of their distances from the middle rank.
    detail::Dependence dependence;
    detail::AlarmBudget budget;
    STILLWELL_FIELDS(window, reference, histogram, hold, alarmed, since_alarm, dependence, budget)

    /// Built on first use. See ks.cpp for the layout.
    std::vector<double> cache;
    std::size_t oldest = 0;
    void rebuild() { cache.clear(); }
  };

  static const Declaration<Params>& declaration();
  explicit Ks(Params params = {});

  Output update(State& state, double x) const {
    const bool slides = params().reference == Reference::Sliding;
    learn_dependence(state);
    Output result = slides ? test_sliding(state, x) : test_binned(state, x);
    const bool alarm = slides ? alarm_sliding(state, result) : alarm_binned(state, result);
    // A row that cannot raise an alarm must not lower the threshold, which would prolong the hold.
    if (alarm || state.hold == 0) state.budget.spend(params().false_alarm_rate, alarm);
    result.alarm = alarm;
    return result;
  }

  void check(const State& state) const;

 private:
  struct Shared;

  Output test_sliding(State& state, double x) const;
  Output test_binned(State& state, double x) const;
  void learn_dependence(State& state) const;
  [[nodiscard]] bool differs(const State& state, const Output& test) const;
  bool alarm_sliding(State& state, const Output& test) const;
  bool alarm_binned(State& state, Output test) const;

  std::shared_ptr<const Shared> shared_;
  /// The logarithm of the p-value that raises an alarm on independent rows.
  double log_alpha_;
};

}  // namespace stillwell
