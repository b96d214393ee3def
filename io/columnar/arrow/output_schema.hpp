#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/columnar/arrow/from_cells.hpp"
#include "io/columnar/module.hpp"

namespace stillwell::detail::columnar {

/// The schema of all parts of an output, and the conversion of rows to it.
///
/// A column whose type nothing declares is *open*. Its cells are kept as they were spelt until the
/// first part is finished, and it then gets the narrowest type that holds them all.
class OutputSchema {
 public:
  /// `committed` is null or a result of `encode`, for which `error` gave nothing.
  OutputSchema(const EncoderOptions& options, const Layout& layout, const Value& committed);

  static std::optional<std::string> error(const Layout& layout, const Value& committed);
  [[nodiscard]] const Value& encode() const;

  [[nodiscard]] const arrow::RecordBatch& prototype() const { return *prototype_; }
  /// The schema of the batches that `convert` gives.
  [[nodiscard]] const SchemaPtr& plain() const { return plain_; }
  [[nodiscard]] bool is_open() const;

  /// Converts some rows. Those that do not fit go to `Output::refuse`.
  BatchPtr convert(const Output& output, std::size_t first, std::size_t count);

  /// Gives each open column its type.
  void settle();
  /// Converts a batch from before `settle`, or from a finished part, to the plain schema.
  [[nodiscard]] BatchPtr settled(const BatchPtr& batch) const;
  /// Gives a dictionary column wider indices if it has more values than they can count.
  void make_room(int column, std::int64_t values);

 private:
  struct Slot {
    /// The column's index in the layout, if it is there.
    std::optional<std::size_t> place;
    /// For an open column, a bit for each `OutputType` that holds all its cells so far.
    std::optional<unsigned> candidates;
    /// The type that an open column got, if it was one.
    std::optional<OutputType> inferred;
    /// Whether `Integer` goes before `Number`: no later run adds rows, and no cell looks like a
    /// float.
    bool prefers_integer = false;
  };

  void declare_columns(const EncoderOptions& options, const std::vector<std::string>& names);
  void widen_indices(int column);
  /// The only values that a column takes, or null if it takes any.
  [[nodiscard]] ArrayPtr fixed_categories(std::size_t i) const;
  void set_column(int column, const std::shared_ptr<arrow::Field>& field, const ArrayPtr& empty);
  void update();
  ArrayPtr convert_column(std::size_t i, const Column& cells, const Time* times,
                          std::vector<std::uint32_t>& misfits) const;
  void narrow(std::size_t i, const Column& cells);

  Layout layout_;
  BatchPtr prototype_;
  SchemaPtr plain_;
  std::vector<Slot> slots_;
  /// As `CellRules::is_local`.
  bool is_local_ = false;
  /// Null if it is out of date.
  mutable Value encoded_;
};

}  // namespace stillwell::detail::columnar
