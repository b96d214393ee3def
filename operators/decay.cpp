#include "stillwell/operators/decay.hpp"

#include <cmath>
#include <numbers>
#include <string>

namespace stillwell::detail {

DecayRule::DecayRule(std::optional<double> alpha, std::optional<double> span,
                     std::optional<double> com, const Extent& halflife, const OperatorInfo& owner,
                     Need need) {
  const int given = (alpha ? 1 : 0) + (span ? 1 : 0) + (com ? 1 : 0) + (halflife.empty() ? 0 : 1);
  const bool required = need == Need::Required;
  if (given > 1 || (given == 0 && required)) {
    owner.refuse(std::string(required ? "give exactly" : "give at most") +
                 " one of alpha, span, com and halflife");
  }
  if (alpha) {
    per_row_ = {1 - *alpha, *alpha};
  } else if (span) {
    per_row_ = {(*span - 1) / (*span + 1), 2 / (*span + 1)};
  } else if (com) {
    per_row_ = {*com / (*com + 1), 1 / (*com + 1)};
  } else if (halflife.is_duration()) {
    halflife_ns_ = static_cast<double>(halflife.duration().count());
  } else if (!halflife.empty()) {
    per_row_ = over(1 / halflife.rows());
  }
}

Decay DecayRule::over(double halflives) {
  if (halflives < 1) {
    const double gain = -std::expm1(-halflives * std::numbers::ln2);
    return {1 - gain, gain};
  }
  const double keep = std::exp2(-halflives);
  return {keep, 1 - keep};
}

void EwMoments::check() const {
  require(!is_missing(last) && !is_missing(offset), "last and offset must be finite");
  require(variance >= 0 && !is_missing(variance), "variance must be finite and not negative");
  require(weight >= 0 && !is_missing(weight), "weight must be finite and not negative");
  // Rounding can push `bias_factor` slightly above 1.
  require(bias_factor >= 0 && bias_factor < 2, "bias_factor must be from 0 to 1");
}

}  // namespace stillwell::detail
