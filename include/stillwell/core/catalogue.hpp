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

  /// Throws `UsageError`, with the nearest name, if there is none of that name.
  [[nodiscard]] const Entry& find(std::string_view name) const;

  /// The operator that `Signature::description` describes: an object with `op`, the parameters and
  /// optionally `pick`. A chain has `op = "chain"`, and a list of such objects as `steps`.
  /// `inputs`, unless it is 0, stands in for a parameter that counts them and is not given.
  [[nodiscard]] AnyOperator make(const Value& description, std::size_t inputs = 0) const;

 private:
  void add(const Entry& entry);

  std::vector<Entry> entries_;
};

/// Every operator and model that Stillwell ships. It is in the target `stillwell::catalogue`.
const Catalogue& builtin_catalogue();

}  // namespace stillwell
