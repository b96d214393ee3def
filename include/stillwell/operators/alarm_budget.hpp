#pragma once

#include <algorithm>
#include <optional>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {

inline constexpr Range kFalseAlarmRate = at_least(1e-12).at_most(0.01);
inline constexpr const char* kFalseAlarmRateHelp =
    "The share of a steady series' rows that should raise an alarm. It replaces the threshold with "
    "one from theory, which each key then corrects by the alarms that occur.";

/// Corrects a threshold until alarms come at a wanted rate, as in Gibbs and Candes' adaptive
/// conformal inference (2021). Each alarm raises the threshold by 1, and each row lowers it by the
/// rate. Real changes count too, so the correction is limited.
struct AlarmBudget {
  /// The correction. Each unit should make alarms rarer by a factor of about e.
  double correction = 0;
  STILLWELL_FIELDS(correction)

  /// Does nothing unless a rate is given.
  void spend(std::optional<double> rate, bool alarm) {
    if (rate) correction = std::clamp(correction + (alarm ? 1 : 0) - *rate, kLowest, kHighest);
  }
  void check() const {
    require(correction >= kLowest && correction <= kHighest, "correction must be from -8 to 5");
  }

 private:
  static constexpr double kLowest = -8;
  static constexpr double kHighest = 5;
};

}  // namespace stillwell::detail
