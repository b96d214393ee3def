#pragma once

#include <cstdint>
#include <vector>

#include "state/flow.hpp"

namespace stillwell::detail {

/// Applies a job's `where` to rows that have passed all stages.
class Filter {
 public:
  Filter(const Plan& plan, const Shapes& shapes);

  /// The rows for which it is true, or null if that is all of them. They are valid until the next
  /// call, or until `flow` changes.
  const Flow* apply(const Flow& flow);

 private:
  void evaluate(const Expression& where, const Flow& flow);

  const Plan* plan_;
  std::vector<std::vector<double>> scratch_;
  std::vector<const double*> terms_;
  std::vector<double> results_;
  std::vector<std::uint32_t> rows_;
  FlowBuffer kept_;
  Flow view_;
};

}  // namespace stillwell::detail
