// Estimates the rates of exponential smoothing. With Gaussian errors of one variance, the
// likelihood is greatest where the sum of squared one-step errors is least.

#include <algorithm>
#include <cmath>
#include <limits>

#include "features.hpp"
#include "fitting.hpp"
#include "stillwell/models/holt_winters.hpp"

namespace stillwell::detail {
namespace {

/// The negative log-likelihood, less a constant, with the variance concentrated out.
double smoothing_loss(const HoltWinters& op, std::span<const History> histories) {
  double squares = std::numeric_limits<double>::min();
  double count = 0;
  for (const History& history : histories) {
    HoltWinters::State state = op.initial();
    for (std::size_t i = 0; i < history.rows(); ++i) {
      const double error = op.update(state, history.numbers[i], history.time(i)).residual;
      if (is_missing(error) || !is_usable(history.numbers[i])) continue;
      squares += error * error;
      ++count;
    }
  }
  return count / 2 * std::log(squares / count);
}

/// Maps unbounded variables to arguments: the unknown rates first, and then any initial state.
struct SmoothingSearch {
  Value given;
  std::vector<std::string> rates{};
  /// The guess at the initial state, and the typical size of a correction to it.
  HoltWinters::State start{};
  double scale = 1;

  [[nodiscard]] Value arguments(std::span<const double> x, bool rounds = false) const {
    Value all = given;
    for (std::size_t i = 0; i < rates.size(); ++i) {
      double rate = std::pow(std::sin(x[i]), 2);
      // The usual region, which is also that of statsmodels.
      if (rates[i] == "gamma") rate *= 1 - all["alpha"].as_number();
      if (rates[i] == "damping") rate = 0.8 + (0.195 * rate);
      all.set(rates[i], rounds ? std::round(rate * 1e7) / 1e7 : rate);
    }
    x = x.subspan(rates.size());
    if (x.empty()) return all;
    const bool multiplies = given["multiplicative"] == Value{true};
    all.set("initial_level", multiplies ? start.level * std::exp(x[0] * scale / start.level)
                                        : start.level + (x[0] * scale));
    if (!all["beta"].is_null()) all.set("initial_trend", start.trend + (x[1] * scale / 10));
    std::vector<double> season = start.season;
    for (std::size_t i = 0; i < season.size(); ++i) {
      season[i] += x[i + 2] * (multiplies ? scale / start.level : scale);
    }
    if (!season.empty()) all.set("initial_seasonal", list_of(season));
    return all;
  }
};

/// The state at the end of the warm-up, with the level taken back to the first row.
HoltWinters::State state_after_warmup(const HoltWinters& op, const History& history) {
  HoltWinters::State state;
  for (std::size_t i = 0; i < history.rows() && is_missing(state.level); ++i) {
    op.update(state, history.numbers[i], history.time(i));
  }
  const double first = state.level - (state.trend * static_cast<double>(state.step + 1));
  if (first > 0 || !op.params().multiplicative) state.level = first;
  return state;
}

std::vector<std::vector<double>> grid_of_rates(std::size_t rates) {
  std::vector<std::vector<double>> grid(1);
  for (std::size_t i = 0; i < rates; ++i) {
    std::vector<std::vector<double>> longer;
    for (const std::vector<double>& point : grid) {
      for (const double angle : {0.15, 0.6, 1.2}) longer.emplace_back(point).push_back(angle);
    }
    grid = std::move(longer);
  }
  return grid;
}

}  // namespace

Value fit_holt_winters(const Value& given, std::span<const History> histories) {
  constexpr std::int64_t kLongestFittedSeason = 400;
  const auto& declared = HoltWinters::declaration();
  const auto wants = [&](const char* name) {
    if (!given[name].is_null() && !given[name].is<bool>()) {
      declared.info().refuse(fmt::format("{} must be true or false", name));
    }
    return given[name] == Value{true};
  };
  SmoothingSearch search{given.without({"trend", "damped", "initial"})};
  const std::int64_t season = declared.parse(search.given).seasonality;
  const auto estimate = [&](const char* rate, bool is_used) {
    if (is_used && given[rate].is_null()) search.rates.emplace_back(rate);
  };
  estimate("alpha", true);
  estimate("beta", wants("trend") || wants("damped") || !given["damping"].is_null());
  estimate("gamma", season > 0);
  estimate("damping", wants("damped"));
  if (search.rates.empty() && !wants("initial")) {
    declared.info().refuse("every rate is given, so there is nothing to fit");
  }

  const auto model = [&](std::span<const double> x) {
    return HoltWinters{declared.parse(search.arguments(x).without({"horizon"}))};
  };
  const auto objective = [&](std::span<const double> x) {
    return smoothing_loss(model(x), histories);
  };
  std::vector<std::vector<double>> starts = grid_of_rates(search.rates.size());
  const HoltWinters first = model(starts.front());
  check_histories(declared.info(), histories, first.arity(), first.needs_time(),
                  std::max<std::size_t>(5, 2 * static_cast<std::size_t>(season)));
  if (!wants("initial")) return search.arguments(minimise(objective, starts), true);

  if (histories.size() > 1 || first.params().initial_level || season > kLongestFittedSeason) {
    declared.info().refuse(
        fmt::format("initial takes one series, no initial_level, and a seasonality of at most {}",
                    kLongestFittedSeason));
  }
  search.start = state_after_warmup(first, histories.front());
  if (is_missing(search.start.level)) throw InputError("holt_winters: the warm-up never ends");
  search.scale = std::sqrt(mean_squared_change(histories, 0));
  for (auto& start : starts) start.resize(start.size() + 2 + search.start.season.size());
  return search.arguments(minimise(objective, starts), true);
}

}  // namespace stillwell::detail
