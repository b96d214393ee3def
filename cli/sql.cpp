#include "stillwell/io/sql.hpp"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <iterator>

#include <fmt/format.h>

#include "commands.hpp"
#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::cli {
namespace {

std::string text_of(const Value& cell, ColumnType type) {
  if (cell.is_null()) return "";
  if (cell.is<Time>()) return format_time(std::get<Time>(cell.variant()));
  if (cell.is<double>() && std::isinf(cell.as_number())) {
    return cell.as_number() > 0 ? "inf" : "-inf";
  }
  if (!cell.is<std::string>()) return cell.json();
  return type == ColumnType::Bytes ? json::to_hex(cell.as_string()) : cell.as_string();
}

/// Visits the header and then each row, as strings.
template <class Visit>
void for_each_line(const StateTable& table, const Visit& visit) {
  std::vector<std::string> line;
  std::ranges::transform(table.columns, std::back_inserter(line), &TableColumn::name);
  visit(line);
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (std::size_t i = 0; i < line.size(); ++i) {
      line[i] = text_of(table.row(row)[i], table.columns[i].type);
    }
    visit(line);
  }
}

void print_csv(const StateTable& table) {
  for_each_line(table, [](std::vector<std::string>& line) {
    for (std::string& cell : line) {
      if (cell.find_first_of(",\"\r\n") == std::string::npos &&
          (!cell.empty() || line.size() > 1)) {
        continue;
      }
      std::string quoted = "\"";
      for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
      cell = quoted + '"';
    }
    fmt::print("{}\n", fmt::join(line, ","));
  });
}

/// Prints a list of objects. Cells of a JSON column are embedded as JSON, without quotes.
void print_json(const StateTable& table) {
  std::vector<std::string> members(table.columns.size());
  fmt::print("[");
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (std::size_t i = 0; i < members.size(); ++i) {
      const Value& cell = table.row(row)[i];
      const auto& [name, type] = table.columns[i];
      const bool is_plain =
          cell.is<std::string>() && (type == ColumnType::Json || type == ColumnType::Unsigned);
      const bool is_quoted =
          cell.is<std::string>() || (cell.is<double>() && std::isinf(cell.as_number()));
      members[i] = Value{name}.json() + ": ";
      members[i] +=
          is_plain ? cell.as_string() : (is_quoted ? Value{text_of(cell, type)} : cell).json();
    }
    fmt::print("{}\n  {{{}}}", row > 0 ? "," : "", fmt::join(members, ", "));
  }
  fmt::print("{}]\n", table.rows() > 0 ? "\n" : "");
}

/// Escapes control characters, so that a terminal does not interpret them.
std::string visible(std::string_view text) {
  std::string shown;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    shown += byte < 0x20 || byte == 0x7F ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return shown;
}

void print_table(const StateTable& table) {
  constexpr std::size_t kMaxWidth = 60;
  std::vector<std::size_t> widths(table.columns.size());
  for_each_line(table, [&](const std::vector<std::string>& line) {
    for (std::size_t i = 0; i < line.size(); ++i) {
      const auto letters =
          std::ranges::count_if(visible(line[i]), [](char c) { return (c & 0xC0) != 0x80; });
      widths[i] = std::max(widths[i], std::min(static_cast<std::size_t>(letters), kMaxWidth));
    }
  });
  for_each_line(table, [&](const std::vector<std::string>& line) {
    std::string text;
    for (std::size_t i = 0; i < line.size(); ++i) {
      const bool is_number = table.columns[i].type <= ColumnType::Real;
      text += fmt::format(fmt::runtime(is_number ? "{:>{}}  " : "{:<{}}  "), visible(line[i]),
                          widths[i]);
    }
    fmt::print("{}\n", text.substr(0, text.find_last_not_of(' ') + 1));
  });
}

}  // namespace

void state_sql(const StoreArgument& store, const SqlArguments& arguments) {
  const std::string statement = arguments.statement != "-"
                                    ? arguments.statement
                                    : std::string{std::istreambuf_iterator<char>{std::cin}, {}};
  const SqlResult result = sql(store.location, statement,
                               {{arguments.parameters.begin(), arguments.parameters.end()},
                                arguments.dry_run,
                                store.catalogue});
  StateTable summary;
  if (result.is_edit && !arguments.dry_run) {
    summary = {{{"changed", ColumnType::Integer}, {"commit", ColumnType::Integer}},
               {result.changed, result.commit}};
  }
  const StateTable& table = summary.columns.empty() ? result.table : summary;
  if (arguments.format == "csv") {
    print_csv(table);
  } else if (arguments.format == "json") {
    print_json(table);
  } else if (summary.columns.empty()) {
    print_table(table);
  } else {
    fmt::print("changed {}; the store is at commit {}\n", counted(result.changed, "row"),
               result.commit);
  }
  if (result.is_edit && arguments.dry_run) {
    fmt::print(stderr, "a dry run: {} would change, and nothing was committed\n",
               counted(result.changed, "row"));
  }
}

}  // namespace stillwell::detail::cli
