#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "io/columnar/arrow/support.hpp"
#include "stillwell/core/column.hpp"

namespace stillwell::detail::columnar {

/// An Arrow array as cells. A value that no cell type holds becomes an exact text: a literal for a
/// decimal, a duration in seconds or a nested value in JSON, and a plain text for the others.
class ArrayCells {
 public:
  /// With `is_local`, timestamps without a zone become texts without one.
  explicit ArrayCells(ArrayPtr array, bool is_local = false);

  [[nodiscard]] const Column& view() const { return view_; }

 private:
  bool take_numbers();
  bool take_integers();
  bool take_times();
  bool take_strings();
  void take_dictionary(bool is_local);
  void spell_all();
  void mark_nulls();
  template <class T>
  T* make();

  ArrayPtr array_;
  std::size_t size_;
  Column view_;
  OwnedColumn own_;
  std::vector<CellKind> kinds_;
  Arena texts_;
  std::unique_ptr<ArrayCells> dictionary_;
};

}  // namespace stillwell::detail::columnar
