#pragma once

// Summaries of a set of values, for `Window`.

namespace stillwell {

struct Sum {
  double sum = 0;

  void add(double x, double /*origin*/) { sum += x; }
  [[nodiscard]] Sum merged(const Sum& other) const { return {sum + other.sum}; }
};

/// The sum of squared deviations from the mean, by Welford's update and Chan's merge. Values are
/// measured from `origin`, so a large common offset costs no digits. Only squares are added, so
/// the sum is never negative, and it is exactly 0 for equal values.
struct Spread {
  double count = 0;
  double mean = 0;
  double squares = 0;

  void add(double x, double origin) {
    const double share = 1 / (count + 1);
    const double deviation = (x - origin) - mean;
    mean += deviation * share;
    squares += (count * share) * deviation * deviation;
    ++count;
  }

  /// This one must not be empty.
  [[nodiscard]] Spread merged(const Spread& other) const {
    const double share = other.count / (count + other.count);
    const double gap = other.mean - mean;
    return {count + other.count, mean + (gap * share),
            squares + other.squares + ((count * share) * gap * gap)};
  }
};

}  // namespace stillwell
