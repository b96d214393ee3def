#include "distributions.hpp"

#include <boost/math/distributions/kolmogorov_smirnov.hpp>

namespace stillwell::detail {

// The width of long double differs between machines, so Boost must not compute in it.
using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

double kolmogorov_survival(double x) {
  return cdf(complement(boost::math::kolmogorov_smirnov_distribution<double, Policy>{1}, x));
}

}  // namespace stillwell::detail
