#pragma once

#include <string>

#include "io/formats/csv.hpp"

namespace stillwell::detail {

/// With `tab` spelt as that character. Throws `UsageError` if a part is wrong.
Dialect checked(Dialect dialect);

/// A checked dialect's delimiter as `CsvStyle` has it, and back.
inline char delimiter_of(const Dialect& dialect) {
  return dialect.delimiter == "whitespace" ? kWhitespace : dialect.delimiter[0];
}
inline std::string delimiter_name(char delimiter) {
  return delimiter == kWhitespace ? "whitespace" : std::string{delimiter};
}

/// Throws `UsageError` if the dialect's is no kind of quoting.
Quoting quoting_of(const Dialect& dialect);

/// How a file is written, as it was given and detected.
struct FileStyle {
  Dialect dialect{};
  /// Its delimiter counts only once the dialect has one. A reader sets its quoting.
  CsvStyle csv{};
  /// As `LocaleInference::learnt`.
  Value locale{};

  [[nodiscard]] Value encode() const;
  static FileStyle decode(const Value& value);

  /// Takes over what a run gives. Throws `UsageError` if the file's earlier rows were read in
  /// another way.
  void add(const Dialect& given, const std::string& file);
};

}  // namespace stillwell::detail
