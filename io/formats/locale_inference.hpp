#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/formats/codec.hpp"

namespace stillwell::detail {

/// Infers the number and date notation of the columns that a job reads, and normalises numbers. The
/// first unambiguous cell of a column determines the column's notation.
class LocaleInference {
 public:
  /// Visits the file's batches from the start until the visitor returns false.
  using Scan = std::function<void(const std::function<bool(const Batch&)>&)>;

  struct Setup {
    /// The columns of the `CellTable`.
    std::vector<std::string> columns;
    /// The configured dialect, with the detected delimiter.
    Dialect dialect;
    /// The result of `inferred` in an earlier run, or null.
    Value known;
    /// Empty for a pipe.
    Scan scan;
  };

  LocaleInference(Setup setup, const ReadContext& context);

  /// Normalises a batch that follows `rows_before` rows. New cell text lasts until the next call.
  void apply(CellTable& table, std::size_t rows, std::int64_t rows_before, Problems& problems);

  [[nodiscard]] DateOrder dates() const;
  /// The notation of each column, as established by the file's first `rows` rows.
  [[nodiscard]] Value inferred(std::int64_t rows) const;

 private:
  enum class Notation : std::uint8_t { Unknown, Point, Comma, DayFirst, MonthFirst };

  struct ColumnLocale {
    std::string name;
    std::size_t place = 0;
    bool has_dates = false;
    bool has_numbers = false;
    Notation notation = Notation::Unknown;
    /// The row at which `notation` was established.
    std::int64_t since = -1;
    /// The notation found by scanning the whole file.
    Notation shown = Notation::Unknown;
  };

  static Notation notation_shown(const ColumnLocale& column, std::string_view text);
  void clear_missing(CellTable& table, std::size_t place, std::size_t rows) const;
  void normalise(ColumnLocale& column, CellTable& table, std::size_t rows, std::int64_t rows_before,
                 Problems& problems);
  void disambiguate(ColumnLocale& column, std::string_view text);
  void scan_file();
  /// Each returns the reason that the cell is invalid, or an empty string.
  std::string_view check_cell(ColumnLocale& column, std::string_view& text);
  std::string_view check_date(ColumnLocale& column, std::string_view text);
  std::string_view check_number(ColumnLocale& column, std::string_view& text);

  Setup setup_;
  std::vector<ColumnLocale> columns_;
  Arena rewritten_;
};

}  // namespace stillwell::detail
