// Cells have only 64-bit floats and times in UTC. Where a source has declared a 32-bit float or a
// timestamp without a zone, text outputs show `0.1` and not `0.10000000149011612`, and no `Z`.

#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "io/formats/codec.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

Cell as_single(const Cell& cell) {
  const bool is_number =
      std::holds_alternative<double>(cell) || std::holds_alternative<Literal>(cell);
  const double number = is_number ? number_of(cell).value_or(kMissing) : kMissing;
  const auto single = static_cast<float>(number);
  if (is_missing(number) || static_cast<double>(single) != number) return cell;
  return parse_number(fmt::format("{}", single)).value_or(number);
}

class ExactTypesWriter final : public RowWriter {
 public:
  ExactTypesWriter(std::unique_ptr<RowWriter> writer, std::vector<std::size_t> singles,
                   std::vector<std::size_t> zoneless)
      : writer_(std::move(writer)), singles_(std::move(singles)), zoneless_(std::move(zoneless)) {}

  [[nodiscard]] std::string header() const override { return writer_->header(); }
  [[nodiscard]] bool copies(std::span<const std::string> columns) const override {
    return writer_->copies(columns);
  }

  void write(Buffer& out, const Output& output) const override {
    if (output.cells.empty()) {
      writer_->write(out, output);
      return;
    }
    std::vector<Column> cells{output.cells.begin(), output.cells.end()};
    std::deque<OwnedColumn> changed;
    for (const std::size_t i : singles_) {
      OwnedColumn& column = changed.emplace_back(OutputType::Number);
      for (std::size_t row = 0; row < output.rows; ++row) column.add(as_single(cells[i].cell(row)));
      cells[i] = column.view();
    }
    for (const std::size_t i : zoneless_) {
      OwnedColumn& column = changed.emplace_back(OutputType::Text);
      for (std::size_t row = 0; row < output.rows; ++row) {
        const Cell cell = cells[i].cell(row);
        const std::string text = text_of(cell);
        column.push(text.ends_with('Z') ? std::string_view{text}.substr(0, text.size() - 1) : cell);
      }
      cells[i] = column.view();
    }
    writer_->write(out, {output.rows, output.raw, cells, output.added});
  }

 private:
  std::unique_ptr<RowWriter> writer_;
  std::vector<std::size_t> singles_;
  std::vector<std::size_t> zoneless_;
};

}  // namespace

bool is_zoneless(const DataType& type) {
  return type.arrow.starts_with("timestamp[") && type.arrow.find("tz=") > type.arrow.find('\n');
}

std::unique_ptr<RowWriter> with_exact_types(std::unique_ptr<RowWriter> writer,
                                            const Layout& layout) {
  std::vector<std::size_t> singles;
  std::vector<std::size_t> zoneless;
  for (std::size_t i = 0; i < std::min(layout.types.size(), layout.columns.size()); ++i) {
    if (layout.types[i].arrow.starts_with("float\n")) singles.push_back(i);
    if (is_zoneless(layout.types[i])) zoneless.push_back(i);
  }
  if (singles.empty() && zoneless.empty()) return writer;
  return std::make_unique<ExactTypesWriter>(std::move(writer), singles, zoneless);
}

}  // namespace stillwell::detail
