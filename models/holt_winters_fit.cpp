// Estimates the rates and the initial state of exponential smoothing. With Gaussian errors of one
// variance, the likelihood is greatest where the sum of squared one-step errors is least.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "features.hpp"
#include "fitting.hpp"
#include "holt_winters_parts.hpp"

namespace stillwell::detail {
namespace {

/// The one-step errors of the readings. There are none if the model overflows.
std::vector<double> smoothing_errors(const HoltWinters& op, std::span<const History> histories) {
  std::vector<double> errors;
  errors.reserve(histories.front().rows());
  for (const History& history : histories) {
    HoltWinters::State state = op.initial();
    for (std::size_t i = 0; i < history.rows(); ++i) {
      const bool was_settled = !is_missing(state.level) && !state.trial.open;
      const double error = op.update(state, history.numbers[i], history.time(i)).residual;
      if (was_settled && is_missing(state.level)) return {};
      if (!is_missing(error) && is_usable(history.numbers[i])) errors.push_back(error);
    }
  }
  return errors;
}

HoltWinters smoother_of(const Value& arguments) {
  return HoltWinters{HoltWinters::declaration().parse(arguments)};
}

double mean_squared_error(const Value& arguments, std::span<const History> histories) {
  const std::vector<double> errors = smoothing_errors(smoother_of(arguments), histories);
  return std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0) /
         static_cast<double>(errors.size());
}

/// Maps variables to arguments: a share for each unknown rate, and then any initial state.
struct SmoothingSearch {
  Value given;
  /// Each after those that bound it.
  std::vector<std::string> rates{};
  bool has_initial = false;
  /// The guess at the initial state, and the typical size of a correction to it.
  HoltWinters::State start{};
  double scale = 1;

  /// Winters' recursion keeps to the usual region, which is that of statsmodels, and stays stable.
  [[nodiscard]] double most_gamma(const Value& others) const {
    const HoltWintersParams p = HoltWinters::declaration().parse(others);
    if (p.average_season.value_or(false) && !has_initial && !p.initial_level) return 1;
    const double usual = 1 - p.alpha.value_or(0);
    return p.beta && p.seasonality > 1 ? std::clamp(smoothing::gamma_limit(p), 0.0, usual) : usual;
  }

  [[nodiscard]] Value arguments(std::span<const double> x, bool rounds = false) const {
    Value all = given;
    for (std::size_t i = 0; i < rates.size(); ++i) {
      double rate = x[i];
      if (rates[i] == "gamma") rate *= most_gamma(all);
      if (rates[i] == "damping") rate = 0.8 + (0.195 * rate);
      all.set(rates[i], rounds ? std::round(rate * 1e7) / 1e7 : rate);
    }
    if (has_initial) set_initial_state(all, x.subspan(rates.size()), rounds);
    return all;
  }

  void set_initial_state(Value& all, std::span<const double> x, bool rounds) const {
    // The rounding is far below the errors, however large the number is.
    const auto rounded = [&](double number, double unit) {
      const double digits = 5 + std::log10(std::abs(number) / unit);
      return rounds ? rounded_estimate(number, static_cast<int>(std::clamp(digits, 1.0, 17.0)))
                    : number;
    };
    const bool multiplies = given["multiplicative"] == Value{true};
    const double level =
        multiplies ? start.level * std::exp(std::clamp(x[0] * scale / start.level, -30.0, 30.0))
                   : start.level + (x[0] * scale);
    all.set("initial_level", rounded(level, scale / 10));
    if (!all["beta"].is_null()) {
      all.set("initial_trend", rounded(start.trend + (x[1] * scale / 100), scale / 1e4));
    }
    std::vector<double> season = start.season;
    const double unit = multiplies ? scale / start.level : scale;
    for (std::size_t i = 0; i < season.size(); ++i) {
      season[i] = rounded(season[i] + (x[i + 2] * unit), unit / 10);
    }
    if (!season.empty()) all.set("initial_seasonal", list_of(season));
  }
};

/// The state at the end of the warm-up, with the level taken back to the first row.
HoltWinters::State state_after_warmup(const HoltWinters& op, const History& history) {
  HoltWinters::State state;
  for (std::size_t i = 0; i < history.rows() && is_missing(state.level); ++i) {
    op.update(state, history.numbers[i], history.time(i));
  }
  if (is_missing(state.level)) throw InputError("holt_winters: the warm-up finds no level");
  const double first = state.level - (state.trend * static_cast<double>(state.step + 1));
  if (first > 0 || !op.params().multiplicative) state.level = first;
  return state;
}

std::vector<std::vector<double>> grid_of_rates(std::size_t rates) {
  std::vector<std::vector<double>> grid(1);
  for (std::size_t i = 0; i < rates; ++i) {
    std::vector<std::vector<double>> longer;
    for (const std::vector<double>& point : grid) {
      for (const double share : {0.01, 0.3, 0.85}) longer.emplace_back(point).push_back(share);
    }
    grid = std::move(longer);
  }
  return grid;
}

/// The least `initial_error` that `history` passes, with a margin for the rows that it lacks.
double least_initial_error(Value arguments, const History& history) {
  arguments.set("initial_error", kLargest);
  const HoltWinters op = smoother_of(arguments);
  HoltWinters::State state = op.initial();
  for (std::size_t i = 0; i < history.rows() && state.trial.open; ++i) {
    op.update(state, history.numbers[i], history.time(i));
  }
  const bool is_short = state.trial.open;
  const std::size_t rows =
      is_short ? state.trial.values.size() : smoothing::trial_length(op.params());
  const double error = std::sqrt(state.trial.squares / static_cast<double>(rows));
  return rounded_estimate((is_short ? 2 : 1.02) * error, 3);
}

/// The arguments with the least squared error, when no reading is gated.
Value least_squares_smoother(SmoothingSearch search, std::span<const History> histories) {
  std::vector<std::vector<double>> starts = grid_of_rates(search.rates.size());
  if (search.has_initial) {
    search.has_initial = false;
    search.start = state_after_warmup(smoother_of(search.arguments(starts[0])), histories[0]);
    search.has_initial = true;
    if (const double change = mean_squared_change(histories, 0); change > 0) {
      search.scale = std::sqrt(change);
    }
    for (auto& start : starts) start.resize(start.size() + 2 + search.start.season.size());
  }
  const auto residuals = [&](std::span<const double> x) {
    if (!all_finite(x)) return std::vector<double>{};
    return smoothing_errors(smoother_of(search.arguments(x).without({"horizon", "gate"})),
                            histories);
  };
  Value fitted = search.arguments(minimise_squares(residuals, search.rates.size(), starts), true);
  if (search.has_initial && fitted["initial_error"].is_null()) {
    fitted.set("initial_error", least_initial_error(fitted, histories.front()));
  }
  return fitted;
}

/// Makes missing the readings that a model with adaptive rates takes for faults. Returns whether
/// there were any.
bool remove_faults(const HoltWinters& op, History& history) {
  std::vector<std::size_t> rows;
  std::vector<double> first;
  const std::size_t unscreened = std::max<std::size_t>(12, smoothing::warmup_steps(op.params()));
  for (std::size_t i = 0; i < history.rows() && rows.size() < unscreened; ++i) {
    if (!is_usable(history.numbers[i])) continue;
    rows.push_back(i);
    first.push_back(history.numbers[i]);
  }
  bool found = false;
  const auto remove = [&](std::size_t row) {
    history.numbers[row] = kMissing;
    found = true;
  };
  for (const std::size_t at : smoothing::wild_values(op.params(), first)) remove(rows[at]);

  HoltWinters::State state;
  std::size_t jumped_at = 0;
  for (std::size_t i = 0; i < history.rows(); ++i) {
    const bool was_away = !is_missing(state.errors.jump);
    op.update(state, history.numbers[i], history.time(i));
    if (state.errors.gated) remove(i);
    if (state.errors.jumped) jumped_at = i;
    if (was_away && is_missing(state.errors.jump) && i - jumped_at <= smoothing::kLongestFault) {
      for (std::size_t row = jumped_at; row < i; ++row) remove(row);
    }
  }
  return found;
}

/// Fits with the given gate, or else with one that leaves the histories' errors no larger.
Value gated_smoother(const SmoothingSearch& search, std::span<const History> histories,
                     bool has_trend) {
  const HoltWintersParams p = HoltWinters::declaration().parse(search.given);
  const HoltWinters screen{{.beta = has_trend ? std::optional{0.1} : std::nullopt,
                            .seasonality = p.seasonality,
                            .multiplicative = p.multiplicative,
                            .step = p.step,
                            .gate = p.gate}};
  std::vector<History> cleaned{histories.begin(), histories.end()};
  bool has_faults = false;
  for (History& history : cleaned) has_faults |= remove_faults(screen, history);
  if (p.gate) return least_squares_smoother(search, cleaned);

  Value plain = least_squares_smoother(search, histories);
  const double error = mean_squared_error(plain, histories);
  if (has_faults) {
    Value robust = least_squares_smoother(search, cleaned);
    robust.set("gate", smoothing::kDefaultGate);
    // A gate adds an error where a run of faults ends, but gross faults leave no other useful fit.
    if (mean_squared_error(robust, histories) < error ||
        10 * mean_squared_error(robust, cleaned) < error) {
      return robust;
    }
  }
  for (const double widening : {1, 4, 16, 100}) {
    Value gated = plain;
    gated.set("gate", widening * smoothing::kDefaultGate);
    if (mean_squared_error(gated, histories) == error) return gated;
  }
  return plain;
}

void refuse_negative_readings(std::span<const History> histories) {
  for (const History& history : histories) {
    const auto found =
        std::ranges::find_if(history.numbers, [](double x) { return x < 0 && is_usable(x); });
    if (found == history.numbers.end()) continue;
    throw InputError(
        fmt::format("holt_winters: a multiplicative season cannot be fitted to negative readings, "
                    "and found {}; use an additive one",
                    *found));
  }
}

}  // namespace

Value fit_holt_winters(const Value& given, std::span<const History> histories) {
  constexpr std::size_t kLongestFittedSeason = 400;
  constexpr std::size_t kLargestJacobian = 5'000'000;
  const auto& declared = HoltWinters::declaration();
  const auto wants = [&](const char* name) {
    if (!given[name].is_null() && !given[name].is<bool>()) {
      declared.info().refuse(fmt::format("{} must be true or false", name));
    }
    return given[name] == Value{true};
  };
  SmoothingSearch search{given.without({"trend", "damped", "initial"})};
  const HoltWintersParams p = declared.parse(search.given);
  const auto season = static_cast<std::size_t>(p.seasonality);
  const auto estimate = [&](const char* rate, bool is_used) {
    if (is_used && given[rate].is_null()) search.rates.emplace_back(rate);
  };
  const bool has_trend = wants("trend") || wants("damped") || p.beta || p.damping != 1;
  estimate("alpha", true);
  estimate("beta", has_trend);
  estimate("damping", wants("damped"));
  estimate("gamma", season > 0);
  if (season > 0 && given["average_season"].is_null()) search.given.set("average_season", true);

  const HoltWinters first = smoother_of(search.arguments(std::vector(search.rates.size(), 0.5)));
  check_histories(declared.info(), histories, first.arity(), first.needs_time(),
                  std::max<std::size_t>(5, 2 * season));
  if (p.multiplicative) refuse_negative_readings(histories);

  const bool can_have_initial = histories.size() == 1 && !p.initial_level &&
                                season <= kLongestFittedSeason &&
                                histories.front().rows() * (season + 4) <= kLargestJacobian;
  if (wants("initial") && !can_have_initial) {
    declared.info().refuse(
        fmt::format("initial takes one series, no initial_level, a seasonality of at most {}, and "
                    "at most {} rows",
                    kLongestFittedSeason, kLargestJacobian / (season + 4)));
  }
  search.has_initial = can_have_initial && given["initial"] != Value{false};
  if (search.rates.empty() && !search.has_initial) {
    declared.info().refuse("every rate is given, so there is nothing to fit");
  }
  return gated_smoother(search, histories, has_trend);
}

}  // namespace stillwell::detail
