#pragma once

#include <algorithm>
#include <cstdint>

#include "stillwell/models/gradient_descent.hpp"

// The weights of categorical columns.
//
// With a learning rate, a category is a one-hot feature. Without one, a column's categories are
// random effects: each category's estimate is shrunk towards 0 by a prior, whose variance is learnt
// for the column. So rare categories learn quickly where a column matters, and add no noise where
// it does not.

namespace stillwell::detail {

/// The weight of the categories that hash to one bucket, and the optimiser's state for that weight.
struct CategoryWeight {
  std::uint32_t bucket = 0;
  /// For a random effect, the estimate before shrinkage.
  double weight = 0;
  double momentum = 0;
  /// For a random effect, the estimate's precision: the sum of the loss's curvature over its rows.
  double squares = 0;
  double l1_applied = 0;
  STILLWELL_FIELDS(bucket, weight, momentum, squares, l1_applied)
};

/// The prior on the random effects of one column.
struct CategoryPrior {
  double variance = 1;
  /// The precision of the variance's logarithm.
  double information = 0;
  STILLWELL_FIELDS(variance, information)
};

struct Category {
  CategoryWeight* own;
  /// Null unless the category is a random effect.
  CategoryPrior* prior;

  /// The posterior variance of a random effect.
  [[nodiscard]] double variance() const {
    return prior->variance / (1 + (prior->variance * own->squares));
  }
  /// What the category adds to the linear part of a prediction.
  [[nodiscard]] double effect() const {
    return prior == nullptr ? own->weight : variance() * own->squares * own->weight;
  }
};

/// Whether a model with these parameters takes categories as random effects.
inline bool has_random_effects(const GradientDescentParams& params) {
  return params.optimizer == Optimizer::Sgd && !params.lr && params.l1 == 0 && params.l2 == 0;
}

/// Learns from a row where the loss has this slope and curvature. Each effect takes the step of a
/// Kalman filter with a diagonal covariance, and each prior a Gauss-Newton step on the same loss.
inline void learn_random_effects(Categories categories, double slope, double curvature) {
  // An effect forgets past this precision, and a prior past this many rows, to follow drift.
  constexpr double kMostPrecision = 50;
  constexpr double kPriorRows = 2000;
  double total_variance = 0;
  for (const Category& it : categories) total_variance += it.variance();
  for (const Category& it : categories) {
    CategoryWeight& own = *it.own;
    CategoryPrior& prior = *it.prior;
    const double variance = it.variance();
    const double effect = variance * own.squares * own.weight;
    // The derivative of the effect with respect to the logarithm of the prior's variance.
    if (const double lever = effect * variance / prior.variance; lever != 0) {
      // The squared slope damps the step while the effects are small beside the noise.
      prior.information += (curvature * lever * lever) +
                           (((4 * slope * slope) - prior.information) * (1 / kPriorRows));
      const double step = prior.information > 0 ? -slope * lever / prior.information : 0;
      prior.variance = std::clamp(prior.variance * (1 + std::clamp(step, -0.1, 0.1)), 1e-4, 100.0);
    }
    // To this effect, the uncertainty of the others is noise.
    const double share = 1 / (1 + (curvature * (total_variance - variance)));
    const double precision = own.squares + (share * curvature);
    own.weight += share * ((curvature * (effect - own.weight)) - slope) / precision;
    own.squares = std::min(precision, kMostPrecision);
  }
}

}  // namespace stillwell::detail
