#pragma once

#include <string_view>
#include <vector>

#include "stillwell/core/erase.hpp"

namespace stillwell {

/// Operators by name, for programs that read jobs at run time.
class Catalogue {
 public:
  struct Entry {
    const detail::OperatorInfo* info;
    detail::InputKind input;
    AnyOperator (*make)(const Value& arguments);
  };

  /// Throws `UsageError` if there is already an operator of that name.
  template <DeclaredOperator Op>
  void add() {
    add({&Op::declaration().info(), detail::input_kind<typename Op::Input>(),
         [](const Value& arguments) {
           return AnyOperator{Op{Op::declaration().parse(arguments)}};
         }});
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

  /// Throws `UsageError`, suggesting the closest name, if there is no such operator.
  [[nodiscard]] const Entry& find(std::string_view name) const;

  /// An operator's estimator. Throws `UsageError`, naming those that have one, if it has none.
  [[nodiscard]] Fit fitter(std::string_view name) const;

  /// Builds an operator from a `Signature::description`: an object with `op`, the parameters and
  /// optionally `pick`. A chain has `op = "chain"`, and a list of such objects as `steps`. A
  /// nonzero `inputs` is the default for a parameter declared with `counts_inputs`.
  [[nodiscard]] AnyOperator make(const Value& description, std::size_t inputs = 0) const;

 private:
  void add(const Entry& entry);

  std::vector<Entry> entries_;
};

/// Every operator and model that Stillwell ships. It is in the target `stillwell::catalogue`.
const Catalogue& builtin_catalogue();

}  // namespace stillwell
