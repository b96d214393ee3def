#include "io/config/table_file.hpp"

#include <algorithm>
#include <filesystem>
#include <span>

#include <fmt/format.h>

#include "io/connect/registry.hpp"
#include "state/job/read_context.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

void append_table_rows(Table& table, const Rows& rows, const std::string& path) {
  // A problem that has a column is a number in doubt, which stays text.
  for (const Problem& problem : rows.malformed) {
    if (!problem.column.empty()) continue;
    throw UsageError(fmt::format("{}, line {}: {}", path, rows.lines[problem.row], problem.text()));
  }
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const Column column = rows.cells.read(i, 0, rows.cells.rows());
    for (std::size_t row = 0; row < column.size(); ++row) table.columns[i].push(column.cell(row));
  }
}

/// The source infers the decimal mark of the columns in `numbers`, and normalises their cells.
Table read_text_table(const std::string& path, const std::vector<std::string>& numbers) {
  ReadContext context = ReadContext::reading(numbers);
  context.values = context.numbers = numbers;
  context.every_column = context.needs_cells = true;
  const std::unique_ptr<Source> source = file_source(path);
  Table table;
  table.names = source->open(Positions{}, context);
  for (std::size_t i = 0; i < table.names.size(); ++i) table.columns.emplace_back(OutputType::Text);
  while (const Rows* const rows = source->read()) append_table_rows(table, *rows, path);
  source->close();
  return table;
}

std::span<const std::string_view> table_texts(const OwnedColumn& column) {
  return std::get<std::span<const std::string_view>>(column.view().cells);
}

/// Only such columns are normalised, since any other may be a key, such as `+4420` or an address.
bool may_have_comma_numbers(const OwnedColumn& column) {
  const auto has_comma = [](std::string_view text) {
    return text.find(',') != std::string_view::npos;
  };
  const auto has_digit = [](std::string_view text) {
    return text.empty() || text.find_first_of("0123456789") != std::string_view::npos;
  };
  return std::ranges::any_of(table_texts(column), has_comma) &&
         std::ranges::all_of(table_texts(column), has_digit);
}

}  // namespace

Table read_table_file(const std::string& path) {
  if (has_scheme(path)) throw UsageError("a lookup's table must be a file, not a URL");
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) {
    throw UsageError(fmt::format("there is no file {}", path));
  }
  try {
    Table table = read_text_table(path, {});
    std::vector<std::string> numbers;
    for (std::size_t i = 0; i < table.names.size(); ++i) {
      if (may_have_comma_numbers(table.columns[i])) numbers.push_back(table.names[i]);
    }
    if (numbers.empty()) return table;

    Table normalised = read_text_table(path, numbers);
    if (normalised.names != table.names || normalised.size() != table.size()) {
      throw UsageError(path + " changed while it was being read");
    }
    const auto is_number = [](std::string_view text) { return parse_number(text).has_value(); };
    for (std::size_t i = 0; i < table.names.size(); ++i) {
      if (std::ranges::all_of(table_texts(normalised.columns[i]), is_number)) {
        table.columns[i] = std::move(normalised.columns[i]);
      }
    }
    return table;
  } catch (const InputError& error) {
    throw UsageError(error.what());
  } catch (const IoError& error) {
    throw UsageError(error.what());
  }
}

std::string resolve_location(const std::string& location, const std::string& folder) {
  if (location.empty() || location == "-" || has_scheme(location)) return location;
  return (std::filesystem::path{folder} / location).string();
}

}  // namespace stillwell::detail
