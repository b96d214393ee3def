#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/formats/codec.hpp"

namespace stillwell::detail {

/// Learns how a file writes the numbers and dates that a job reads, and puts its numbers in the
/// usual form. A column's way is shown by its first cell that only one way can read.
class LocaleInference {
 public:
  /// Visits the file's batches from the first, for as long as the visitor says true.
  using Scan = std::function<void(const std::function<bool(const Batch&)>&)>;

  struct Setup {
    /// The table's.
    std::vector<std::string> columns;
    /// As given, but with the delimiter that was found.
    Dialect dialect;
    /// What `learnt` gave in an earlier run, or null.
    Value known;
    /// Empty for a pipe.
    Scan scan;
  };

  LocaleInference(Setup setup, const ReadContext& context);

  /// Works on a batch that follows so many rows. What it writes lasts until the next call.
  void apply(CellTable& table, std::size_t rows, std::int64_t rows_before, Problems& problems);

  [[nodiscard]] DateOrder dates() const;
  /// What the file's first so many rows have called for, by column.
  [[nodiscard]] Value learnt(std::int64_t rows) const;

 private:
  enum class Notation : std::uint8_t { Unknown, Point, Comma, DayFirst, MonthFirst };

  struct ColumnLocale {
    std::string name;
    std::size_t place = 0;
    bool has_dates = false;
    bool has_numbers = false;
    Notation notation = Notation::Unknown;
    /// The row that needed it.
    std::int64_t since = -1;
    /// What the whole file shows.
    Notation shown = Notation::Unknown;
  };

  static Notation notation_shown(const ColumnLocale& column, std::string_view text);
  [[nodiscard]] bool is_gap(std::string_view text) const;
  void clear_gaps(CellTable& table, std::size_t place, std::size_t rows) const;
  void settle(ColumnLocale& column, std::string_view text);
  void scan_file();
  /// Each returns why the cell cannot be read, or nothing.
  std::string_view take(ColumnLocale& column, std::string_view& text);
  std::string_view take_date(ColumnLocale& column, std::string_view text);
  std::string_view take_number(ColumnLocale& column, std::string_view& text);

  Setup setup_;
  std::vector<ColumnLocale> columns_;
  Arena rewritten_;
};

}  // namespace stillwell::detail
