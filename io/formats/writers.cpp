// CSV and JSON Lines writers. A row that is already in the output syntax is copied verbatim.

#include <algorithm>
#include <cmath>

#include "io/formats/codec.hpp"
#include "io/formats/typed_cells.hpp"
#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

class CsvWriter final : public RowWriter {
 public:
  CsvWriter(char delimiter, bool guards_formulas, const Layout& layout)
      : delimiter_(delimiter),
        guards_formulas_(guards_formulas),
        names_(column_names(layout)),
        own_(layout.columns.size()) {}

  [[nodiscard]] std::string header() const override {
    Buffer out;
    for (const std::string& name : names_) {
      if (&name != names_.data()) out.append(delimiter_);
      append_quoted(out, name);
    }
    out.append('\n');
    return std::string{out.view()};
  }

  [[nodiscard]] bool copies(std::span<const std::string> columns) const override {
    return std::ranges::equal(columns, std::span{names_}.first(own_));
  }

  void write(Buffer& out, const Output& output) const override {
    const std::span<const Column> own = output.cells;
    for (std::size_t row = 0; row < output.rows; ++row) {
      const std::size_t start = out.size();
      if (!output.raw.empty()) out.append(output.raw[row]);
      for (const Column& column : own) {
        if (&column != own.data()) out.append(delimiter_);
        append_cell(out, column, row);
      }
      for (const Column& column : output.added) {
        out.append(delimiter_);
        append_cell(out, column, row);
      }
      if (out.size() == start) out.append("\"\"");  // Readers skip an empty line.
      out.append('\n');
    }
  }

 private:
  /// Only text cells can need quotes.
  void append_cell(Buffer& out, const Column& column, std::size_t row) const {
    if (column.kind(row) == CellKind::Null) return;
    if (const auto* numbers = std::get_if<std::span<const double>>(&column.cells)) {
      if (!std::isnan((*numbers)[row])) append_number(out, (*numbers)[row]);
    } else if (const auto* texts = std::get_if<std::span<const std::string_view>>(&column.cells)) {
      append_quoted(out, (*texts)[row]);
    } else {
      column.append_text(out, row);
    }
  }

  static bool is_formula(std::string_view text) {
    const std::size_t first = text.find_first_not_of(' ');
    return first != std::string_view::npos && first == text.find_first_of("=+-@\t\r\n") &&
           is_missing(parse_number(text).value_or(kMissing));
  }

  void append_quoted(Buffer& out, std::string_view text) const {
    if (guards_formulas_ && is_formula(text)) {
      append_quoted(out, '\'' + std::string{text});
      return;
    }
    const auto is_special = [&](char c) {
      return c == delimiter_ || c == '"' || c == '\n' || c == '\r';
    };
    if (std::ranges::none_of(text, is_special)) {
      out.append(text);
      return;
    }
    out.append('"');
    for (const char c : text) {
      if (c == '"') out.append(c);
      out.append(c);
    }
    out.append('"');
  }

  char delimiter_;
  bool guards_formulas_;
  std::vector<std::string> names_;
  std::size_t own_;
};

class JsonlWriter final : public RowWriter {
 public:
  explicit JsonlWriter(const Layout& layout) {
    for (const std::string& name : column_names(layout)) {
      labels_.push_back(Value{json::readable(name)}.json() + ':');
    }
  }

  [[nodiscard]] std::string header() const override { return {}; }

  [[nodiscard]] bool copies(std::span<const std::string> /*columns*/) const override {
    return true;
  }

  void write(Buffer& out, const Output& output) const override {
    std::vector<Column> columns{output.cells.begin(), output.cells.end()};
    columns.insert(columns.end(), output.added.begin(), output.added.end());
    const auto labels = std::span{labels_}.last(columns.size());
    const std::span<const std::string_view> raw = output.raw;
    for (std::size_t row = 0; row < output.rows; ++row) {
      const std::string_view opening = raw.empty() ? "{" : raw[row].substr(0, raw[row].size() - 1);
      out.append(opening);
      const bool has_fields = opening[opening.find_last_not_of(" \t\r")] != '{';
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (i > 0 || has_fields) out.append(',');
        out.append(labels[i]);
        append_cell(out, columns[i], row);
      }
      out.append("}\n");
    }
  }

 private:
  static void append_cell(Buffer& out, const Column& column, std::size_t row) {
    const auto* const numbers = std::get_if<std::span<const double>>(&column.cells);
    if (numbers != nullptr && column.kinds == nullptr && std::isfinite((*numbers)[row])) {
      append_number(out, (*numbers)[row]);
    } else {
      column.append_json(out, row);
    }
  }

  std::vector<std::string> labels_;
};

}  // namespace

std::unique_ptr<RowWriter> make_writer(Format format, bool guards_formulas, const Layout& layout) {
  if (format == Format::Jsonl) return jsonl_writer(layout);
  const char delimiter = format == Format::Tsv ? '\t' : ',';
  return with_exact_types(std::make_unique<CsvWriter>(delimiter, guards_formulas, layout), layout);
}

std::unique_ptr<RowWriter> jsonl_writer(const Layout& layout) {
  return with_exact_types(std::make_unique<JsonlWriter>(layout), layout);
}

}  // namespace stillwell::detail
