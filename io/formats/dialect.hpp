#pragma once

#include <string>

#include "io/formats/csv.hpp"

namespace stillwell::detail {

/// Validates a dialect and replaces `tab` with the tab character. Throws `UsageError` if invalid.
Dialect checked(Dialect dialect);

/// The delimiter of a validated dialect, as `CsvStyle` represents it.
inline char delimiter_of(const Dialect& dialect) {
  return dialect.delimiter == "whitespace" ? kWhitespace : dialect.delimiter[0];
}

/// Throws `UsageError` for an unknown quoting mode.
Quoting quoting_of(const Dialect& dialect);

/// A file's format settings, both configured and detected.
struct FileStyle {
  Dialect dialect{};
  /// `csv.delimiter` is valid only once `dialect` has a delimiter. The reader sets `csv.quoting`.
  CsvStyle csv{};
  /// The result of `LocaleInference::inferred`.
  Value locale{};

  [[nodiscard]] Value encode() const;
  static FileStyle decode(const Value& value);

  /// Merges in this run's settings. Throws `UsageError` if earlier rows were read with other ones.
  void add(const Dialect& given, const std::string& file);
};

}  // namespace stillwell::detail
