#include "stillwell/operators/window.hpp"

namespace stillwell {

void check_window(const Ring<double>& values, const Ring<Time>& times, std::size_t capacity,
                  bool timed) {
  require(values.size() <= capacity, "there are more values than the window holds");
  require(values.all_of([](double x) { return !is_missing(x); }), "values must be finite");
  require(times.size() == (timed ? values.size() : 0),
          "there must be a time for each value if durations are measured, and none if not");
  require(times.is_sorted(), "times must not go back");
}

}  // namespace stillwell
