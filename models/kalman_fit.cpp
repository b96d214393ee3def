// Estimates the noise variances of a linear filter from its innovations.

#include <algorithm>
#include <chrono>
#include <cmath>

#include "features.hpp"
#include "fitting.hpp"
#include "stillwell/models/filter_rules.hpp"
#include "stillwell/models/kinematic.hpp"

namespace stillwell::detail {
namespace {

/// A rough size for each unknown variance. Either list is empty if that parameter is given.
struct NoiseScales {
  std::vector<double> Q;
  std::vector<double> R;
};

std::vector<double> sensor_scales(const OperatorInfo& info, std::span<const History> histories,
                                  std::size_t sensors) {
  std::vector<double> scales(sensors);
  for (std::size_t i = 0; i < sensors; ++i) {
    scales[i] = mean_squared_change(histories, i);
    if (scales[i] > 0) continue;
    throw InputError(
        fmt::format("{}: input {} never changes, so its noise cannot be fitted", info.name, i + 1));
  }
  return scales;
}

/// Without a given R, each input is a sensor, as if R were a list.
Value with_sensors(Value given, std::span<const History> histories) {
  if (given["R"].is_null() && !histories.empty() && histories.front().inputs > 1) {
    given.set("R", list_of(std::vector(histories.front().inputs, 1.0)));
  }
  return given;
}

template <class Op>
double filter_loglik(const Op& op, std::span<const History> histories) {
  double sum = 0;
  for (const History& history : histories) {
    typename Op::State state = op.initial();
    for (std::size_t i = 0; i < history.rows(); ++i) {
      const double row = op.update(state, history.row(i), history.time(i)).loglik;
      if (!std::isnan(row)) sum += row;
    }
  }
  return sum;
}

/// Searches over the logarithms of the variances. Unless P0 is given, it is fixed at `diffuse`. The
/// readings that the prior absorbs then add only a constant: this is the exact diffuse likelihood.
template <class Op>
Value fit_noise(const Value& given, std::span<const History> histories, NoiseScales scales,
                double diffuse) {
  if (!given["Q"].is_null()) scales.Q.clear();
  if (!given["R"].is_null()) scales.R.clear();
  if (scales.Q.empty() && scales.R.empty()) {
    Op::declaration().info().refuse("Q and R are both given, so there is nothing to fit");
  }
  const auto arguments = [&](std::span<const double> x, bool rounds) {
    Value all = given;
    const auto set = [&](const char* name, std::vector<double> variances) {
      for (double& variance : variances) {
        variance *= std::exp(std::clamp(x.front(), -60.0, 20.0));
        if (rounds) variance = rounded_estimate(variance);
        x = x.subspan(1);
      }
      if (variances.empty()) return;
      all.set(name, variances.size() == 1 ? Value{variances.front()} : list_of(variances));
    };
    set("Q", scales.Q);
    set("R", scales.R);
    return all;
  };
  const auto objective = [&](std::span<const double> x) {
    auto params = Op::declaration().parse(arguments(x, false).without({"gate", "lag"}));
    if (params.P0.empty()) params.P0 = std::min(diffuse, 1e300);
    return -filter_loglik(Op{params}, histories);
  };
  std::vector<std::vector<double>> starts;
  for (const double q : {0, -2, -5, -9, -14, -20}) {
    for (const double r : {-1, -4}) {
      starts.emplace_back(scales.Q.size(), q).resize(scales.Q.size() + scales.R.size(), r);
    }
  }
  return arguments(minimise(objective, starts), true);
}

/// The histories with the readings that a filter's gate rejects made missing, and each row's nis.
struct GatedHistories {
  std::vector<History> histories;
  std::vector<std::size_t> rejected{};
  std::vector<double> nis{};
};

template <class Op>
GatedHistories apply_gate(const Value& arguments, std::span<const History> histories) {
  const Op op{Op::declaration().parse(arguments.without({"lag"}))};
  GatedHistories result{{histories.begin(), histories.end()}};
  for (History& history : result.histories) {
    typename Op::State state = op.initial();
    for (std::size_t i = 0; i < history.rows(); ++i) {
      const std::int64_t before = state.gated;
      const auto output = op.update(state, history.row(i), history.time(i));
      if (is_missing(output.nis)) continue;
      if (state.gated > before) {
        std::fill_n(&history.numbers[i * history.inputs], output.innovation.size(), kMissing);
        result.rejected.push_back(result.nis.size());
      }
      result.nis.push_back(output.nis);
    }
  }
  return result;
}

/// With a gate, fits again without the readings that it rejects, until those stay the same. Without
/// one, fits to every reading, and adds a gate that all of them pass.
template <class Op>
Value fit_filter(const Value& given, std::span<const History> histories, const NoiseScales& scales,
                 double diffuse) {
  Value fitted = fit_noise<Op>(given, histories, scales, diffuse);
  std::vector<double> nis = apply_gate<Op>(fitted.without({"gate"}), histories).nis;
  if (nis.empty()) return fitted;
  std::ranges::sort(nis);
  if (given["gate"].is_null()) {
    fitted.set("gate", std::max(100.0, rounded_estimate(2 * nis.back(), 2)));
    return fitted;
  }
  // Outliers have inflated the variances and so hide. The median nis shows by how much.
  constexpr double kMedianOfChiSquared = 0.455;
  if (const double share = nis[nis.size() / 2] / kMedianOfChiSquared; share > 0 && share < 1) {
    fitted.set("gate", given["gate"].as_number() * share);
  }
  std::vector<std::size_t> rejected;
  for (int round = 0; round < 8; ++round) {
    GatedHistories kept = apply_gate<Op>(fitted, histories);
    if (kept.rejected == rejected) break;
    rejected = std::move(kept.rejected);
    fitted = fit_noise<Op>(given, kept.histories, scales, diffuse);
  }
  fitted.set("gate", given["gate"]);
  return fitted;
}

/// The median of the positive intervals between rows, in seconds.
double median_interval(std::span<const History> histories) {
  std::vector<double> intervals;
  for (const History& history : histories) {
    Time clock = kNoTime;
    for (const Time time : history.times) {
      if (const double dt = advance_clock(clock, time); dt > 0) intervals.push_back(dt);
    }
  }
  if (intervals.empty()) throw InputError("kinematic: the fit needs rows at different times");
  std::ranges::sort(intervals);
  return intervals[intervals.size() / 2];
}

}  // namespace

Value fit_kalman(const Value& given, std::span<const History> histories) {
  const auto& declared = Kalman::declaration();
  const bool has_only_sensors = given["H"].is_null() && given["B"].is_null();
  const Kalman op{declared.parse(has_only_sensors ? with_sensors(given, histories) : given)};
  const std::size_t states = op.missing().x.size();
  check_histories(declared.info(), histories, op.arity(), false, states + 2);
  const auto R = sensor_scales(declared.info(), histories, op.missing().innovation.size());
  double gain = 0;
  for (const double h : op.params().H.numbers()) gain = std::max(gain, h * h);
  const double Q = std::ranges::max(R) / (gain > 0 ? gain : 1);
  return fit_filter<Kalman>(given, histories, {std::vector(states, Q), R}, 1e17 * Q);
}

Value fit_kinematic(const Value& given, std::span<const History> histories) {
  const auto& declared = Kinematic::declaration();
  const Kinematic op{declared.parse(with_sensors(given, histories))};
  const auto order = static_cast<std::size_t>(op.params().order);
  check_histories(declared.info(), histories, op.arity(), true, order + 3);
  const auto R = sensor_scales(declared.info(), histories, op.arity().least);
  const double integrals = static_cast<double>(order) - op.params().measures.numbers().front();
  const double Q = R.front() / std::pow(median_interval(histories), (2 * integrals) + 1);
  return fit_filter<Kinematic>(given, histories, {{Q}, R}, 1e20 * std::max(Q, std::ranges::max(R)));
}

}  // namespace stillwell::detail
