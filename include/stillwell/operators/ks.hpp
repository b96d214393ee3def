#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/core/ring.hpp"
#include "stillwell/operators/rank_histogram.hpp"

namespace stillwell {

enum class KsReference : std::uint8_t { Sliding, Frozen, History };

struct KsParams {
  std::int64_t window = 50;
  std::int64_t reference_size = 200;
  double alpha = 1e-5;
  KsReference reference = KsReference::Sliding;
  Array sample{};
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
    STILLWELL_FIELDS(window, reference, histogram, hold, alarmed, since_alarm)

    /// Built on first use. See ks.cpp for the layout.
    std::vector<double> cache;
    std::size_t oldest = 0;
    void rebuild() { cache.clear(); }
  };

  static const Declaration<Params>& declaration();
  explicit Ks(Params params = {});

  Output update(State& state, double x) const {
    if (params().reference != Reference::Sliding) {
      Output result = test_binned(state, x);
      result.alarm = alarm_binned(state, result.pvalue);
      return result;
    }
    Output result = test_sliding(state, x);
    const bool differs = result.pvalue < params().alpha;
    result.alarm = differs && state.hold == 0;
    if (differs) {
      state.hold = params().window;
    } else if (state.hold > 0) {
      --state.hold;
    }
    return result;
  }

  void check(const State& state) const;

 private:
  struct Shared;

  Output test_sliding(State& state, double x) const;
  Output test_binned(State& state, double x) const;
  bool alarm_binned(State& state, double pvalue) const;

  std::shared_ptr<const Shared> shared_;
};

}  // namespace stillwell
