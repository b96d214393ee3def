#include "stillwell/operators/window.hpp"

#include "stillwell/core/text.hpp"

namespace stillwell::detail {

std::size_t window_min_periods(const Extent& extent, std::optional<std::int64_t> given,
                               std::size_t capacity, const OperatorInfo& owner) {
  if (!given) return extent.is_duration() ? 1 : capacity;
  const auto fewest = static_cast<std::size_t>(*given);
  if (fewest > capacity) {
    owner.refuse("min_periods must be at most " + std::to_string(capacity) +
                 ", the rows that the window holds");
  }
  return std::max<std::size_t>(1, fewest);
}

void refuse_full_window(std::size_t max_rows) {
  throw InputError("a duration covers more than " + counted(max_rows, "row") +
                   ", which is its max_rows. Shorten it, or raise max_rows");
}

void check_window(const Ring<double>& values, const Ring<Time>& times, std::size_t capacity,
                  bool timed) {
  require(values.size() <= capacity, "there are more values than the window holds");
  require(values.all_of([](double x) { return !is_missing(x); }), "values must be finite");
  require(times.size() == (timed ? values.size() : 0),
          "there must be a time for each value if durations are measured, and none if not");
  require(times.is_sorted(), "times must not go back");
}

}  // namespace stillwell::detail
