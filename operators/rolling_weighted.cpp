#include "stillwell/operators/rolling_weighted.hpp"

#include <numeric>

#include "stillwell/operators/convolve.hpp"

namespace stillwell {

const Declaration<RollingWeighted::Params>& RollingWeighted::declaration() {
  static const auto declared =
      declare_options(
          Declaration<Params>("rolling_weighted", "A weighted sum or mean of a window.")
              .param("weights", &Params::weights,
                     "A list whose first weight is the newest row's, as in NumPy's convolve. They "
                     "are used as given, unless normalize is set.")
              .choice("kernel", &Params::kernel, {"none", "gaussian", "triangular"},
                      "A shape that peaks in the middle of the window, in place of weights.")
              .param("window", &Params::window, detail::kWeightedRows,
                     "The kernel's length. A duration needs center.")
              .param("std", &Params::std, above(0),
                     "The Gaussian's standard deviation. Unless given, a sixth of the window.")
              .param("normalize", &Params::normalize,
                     "Divide by the sum of the weights that met a value. A kernel always does."))
          .output("value", "The weighted sum, or the mean if normalised.")
          .details(
              "Give weights, or a kernel and a window. With weights and min_periods=1 the results "
              "are the start of NumPy's convolve(x, weights), or with center its mode `same`. "
              "Kernels over rows are SciPy's gaussian and triang windows. Over a duration, a row's "
              "weight goes by its distance in time, so rows at equal times weigh the same, and the "
              "triangle reaches 0 at the window's ends. "
              "A row costs O(w). State: 8 bytes a row, or 16 for a duration.")
          .example({{"kernel", "gaussian"}, {"window", 21}})
          .example({{"weights", Value::List{3, 2, 1}}, {"normalize", true}, {"min_periods", 1}})
          .example({{"weights", Value::List{1, -1, 2, 0}}, {"center", true}, {"min_periods", 1}})
          .example({{"kernel", "triangular"}, {"window", "9s"}, {"center", true}});
  return declared;
}

RollingWeighted::Params RollingWeighted::with_defaults(Params params) {
  if (params.weights.empty() == (params.kernel == Kernel::None)) {
    refuse("give either weights, or a kernel and a window");
  }
  if (!params.std.empty() && params.kernel != Kernel::Gaussian) {
    refuse("std is only for the gaussian kernel");
  }
  if (params.weights.empty()) {
    if (params.window.empty()) refuse("a kernel needs a window");
    if (params.window.is_duration() && !params.center) {
      refuse("a window that is a duration needs center; for a trailing mean by time, use ema");
    }
    if (!params.std.empty() && params.std.is_duration() != params.window.is_duration()) {
      refuse("std and window must both be numbers of rows, or both durations");
    }
    params.normalize = true;
    return params;
  }
  const std::vector<double>& weights = params.weights.numbers();
  if (params.weights.rank() != 1) refuse("weights must be a list of numbers");
  if (!params.window.empty() && params.window.rows() != static_cast<double>(weights.size())) {
    refuse("window must be left out, or be the number of weights");
  }
  if (params.normalize && std::accumulate(weights.begin(), weights.end(), 0.0) == 0) {
    refuse("weights must not sum to 0 if normalize is set");
  }
  params.window = weights.size();
  return params;
}

RollingWeighted::RollingWeighted(const Params& params)
    : Rolling(with_defaults(params)), weights_(params.weights.numbers()) {
  if (params.kernel == Kernel::None) return;
  const auto length = [](const Extent& extent) {
    return extent.is_duration() ? static_cast<double>(extent.duration().count()) : extent.rows();
  };
  const double window = length(params.window);
  if (params.kernel == Kernel::Gaussian) {
    width_ = params.std.empty() ? window / 6 : length(params.std);
  } else {
    width_ = needs_time() ? window / 2 : std::ceil(window / 2);
  }
  if (needs_time()) return;
  weights_.resize(capacity());
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    weights_[i] = height(std::abs(static_cast<double>(i) - ((window - 1) / 2)));
  }
  if (!std::isnormal(std::ranges::max(weights_))) refuse("std is too small to give any row weight");
}

void RollingWeighted::update_many(State& window, std::span<const double> xs,
                                  double* results) const {
  const std::size_t lead = std::min(capacity(), xs.size());
  for (std::size_t row = 0; row < lead; ++row) results[row] = update(window, xs[row], kNoTime);
  if (lead < xs.size()) slide(window, xs.subspan(lead), results + lead);
}

void RollingWeighted::slide(State& window, std::span<const double> xs, double* results) const {
  const std::vector<double> oldest_first(weights_.rbegin(), weights_.rend());
  detail::convolve(oldest_first, std::nullopt, xs, results);
  if (params().normalize) {
    const double total = std::accumulate(oldest_first.begin(), oldest_first.end(), 0.0);
    for (double& sum : std::span{results, xs.size()}) sum = total == 0 ? kMissing : sum / total;
  }
  detail::slide_ring(window.values, xs);
}

}  // namespace stillwell
