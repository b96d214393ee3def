#pragma once

#include "bindings.hpp"

namespace stillwell::detail::python {

/// A frame that imports each column when it is first read, from a `stillwell._frames.Reader`.
class PythonFrame final : public Frame {
 public:
  explicit PythonFrame(const py::object& reader)
      : reader_(reader),
        rows_(py::len(reader)),
        names_(reader.attr("names").cast<std::vector<std::string>>()),
        columns_(names_.size()),
        whole_columns_(names_.size()) {}

  [[nodiscard]] std::size_t rows() const override { return rows_; }
  [[nodiscard]] const std::vector<std::string>& names() const override { return names_; }
  [[nodiscard]] Column read(std::size_t column, std::size_t begin,
                            std::size_t count) const override {
    return imported(columns_, "column", column).read(begin, count);
  }
  [[nodiscard]] Column read_whole(std::size_t column, std::size_t begin,
                                  std::size_t count) const override {
    return imported(whole_columns_, "whole_column", column).read(begin, count);
  }
  [[nodiscard]] Value notes() const override {
    const py::gil_scoped_acquire acquire;
    return to_value(reader_.attr("notes")());
  }
  [[nodiscard]] std::string text(std::size_t row) const override {
    const py::gil_scoped_acquire acquire;
    return reader_.attr("text")(row).cast<std::string>();
  }

 private:
  ArrayColumn& imported(Columns& columns, const char* method, std::size_t column) const {
    if (columns[column]) return *columns[column];
    const py::gil_scoped_acquire acquire;
    auto cells = reader_.attr(method)(column).cast<std::shared_ptr<ArrayColumn>>();
    if (cells->size() != rows_) throw UsageError("a column's length changed while it was read");
    return *(columns[column] = std::move(cells));
  }

  py::object reader_;
  std::size_t rows_;
  std::vector<std::string> names_;
  mutable Columns columns_;
  mutable Columns whole_columns_;
};

}  // namespace stillwell::detail::python
