#include "stillwell/operators/comoments.hpp"

#include <algorithm>

namespace stillwell::detail {

// With shares a and b, a biased covariance becomes a c1 + b c2 + a b dx dy, and the bias factor
// becomes a^2 f1 + b^2 f2 + 2 a b. Both are divided by a here, which after a long gap may be 0.
inline void Comoments::blend(const Comoments& other, Decay shares) {
  const auto [past, share] = shares;
  const double dx = (other.last.x - last.x) + (other.offset.x - offset.x);
  const double dy = (other.last.y - last.y) + (other.offset.y - offset.y);
  const double others = other.bias_factor > 0 ? other.bias_factor * share / past : 0;
  const double pairs = (past * bias_factor) + (share * (others + 2));
  const auto blended = [&](double own, double theirs, double between) {
    return ((own * bias_factor) + (share * between) + (theirs * others)) / pairs;
  };
  var_x = blended(var_x, other.var_x, dx * dx);
  var_y = blended(var_y, other.var_y, dy * dy);
  cov_xy = blended(cov_xy, other.cov_xy, dx * dy);
  bias_factor = past * pairs;
  last = other.last;
  offset = {other.offset.x - (past * dx), other.offset.y - (past * dy)};
}

void Comoments::add(Pair pair, Decay decay, bool adjust) {
  if (weight == 0) last = pair;
  const Decay shares = add_weight(weight, decay, adjust);
  if (shares.gain > 0) blend({.last = pair}, shares);
}

void Comoments::merge(const Comoments& other) {
  if (weight == 0) {
    *this = other;
  } else if (other.weight > 0) {
    const double total = weight + other.weight;
    blend(other, {weight / total, other.weight / total});
    weight = total;
  }
}

double Comoments::correlation() const {
  // A variance that has decayed to a subnormal number has lost its precision.
  if (bias_factor == 0 || !std::isnormal(var_x) || !std::isnormal(var_y)) return kMissing;
  return std::clamp(cov_xy / (std::sqrt(var_x) * std::sqrt(var_y)), -1.0, 1.0);
}

void Comoments::check() const {
  require(last.is_usable(), "last must be within 1e150 of 0");
  require(Pair{offset.x / 4, offset.y / 4}.is_usable(), "offset must be within 4e150 of 0");
  require(!is_missing(var_x + var_y + cov_xy + weight),
          "var_x, var_y, cov_xy and weight must be finite");
  require(var_x >= 0 && var_y >= 0 && weight >= 0, "var_x, var_y and weight must not be negative");
  // The margins are for rounding, and for a variance that has underflowed.
  require(std::abs(cov_xy) <= 1.001 * std::sqrt(var_x + 1e-290) * std::sqrt(var_y + 1e-290),
          "the covariance must be positive semi-definite: cov_xy^2 at most var_x * var_y");
  // Rounding can push `bias_factor` slightly above 1.
  require(bias_factor >= 0 && bias_factor < 2, "bias_factor must be from 0 to 1");
}

void PairWindow::push(Pair pair, std::size_t capacity) {
  values.push_back(pair, capacity);
  if (split == 0) {
    resplit(values.size());
  } else {
    newer_.add(pair);
  }
}

void PairWindow::resplit(std::size_t older) {
  split = static_cast<std::int64_t>(older);
  if (older_.size() < older) older_.resize(older);
  Comoments suffix;
  for (std::size_t n = 0; n < older; ++n) {
    suffix.add(values[older - 1 - n]);
    older_[n] = suffix;
  }
  newer_ = {};
  for (std::size_t i = older; i < values.size(); ++i) newer_.add(values[i]);
}

}  // namespace stillwell::detail
