#include "io/formats/dialect.hpp"

#include <fmt/format.h>

#include "io/decode/converters.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

Quoting quoting_of(const Dialect& dialect) {
  if (dialect.quoting.empty()) return Quoting::Presumed;
  if (dialect.quoting == "standard") return Quoting::Standard;
  if (dialect.quoting == "none") return Quoting::None;
  throw UsageError("quoting must be standard or none, not " + quote(dialect.quoting));
}

Dialect checked(Dialect dialect) {
  std::string& delimiter = dialect.delimiter;
  if (delimiter == "tab" || delimiter == "\\t") delimiter = "\t";
  if ((delimiter.size() > 1 && delimiter != "whitespace") ||
      delimiter.find_first_of("\"\r\n") != std::string::npos ||
      static_cast<signed char>(delimiter[0]) < 0) {
    throw UsageError(
        "the delimiter must be tab, whitespace, or one ASCII character other than a quote, not " +
        quote(delimiter));
  }
  if (!dialect.decimal.empty() && dialect.decimal != "." && dialect.decimal != ",") {
    throw UsageError("the decimal mark must be . or , and not " + quote(dialect.decimal));
  }
  if (!dialect.encoding.empty()) (void)recoder(dialect.encoding);
  (void)quoting_of(dialect);
  return dialect;
}

Value FileStyle::encode() const {
  Value value = Value::object({});
  if (!dialect.encoding.empty()) value.set("encoding", dialect.encoding);
  if (!dialect.delimiter.empty()) value.set("delimiter", dialect.delimiter);
  if (!dialect.decimal.empty()) value.set("decimal", dialect.decimal);
  if (!dialect.missing.empty()) value.set("missing", Value::strings(dialect.missing));
  if (!dialect.quoting.empty()) value.set("quoting", dialect.quoting);
  if (csv.padded) value.set("padded", true);
  if (csv.skips_empty) value.set("skips_empty", true);
  if (!locale.is_null()) value.set("conventions", locale);
  return value;
}

FileStyle FileStyle::decode(const Value& value) {
  const auto text = [&](const char* name) {
    return value[name].is_null() ? "" : value[name].as_string();
  };
  const Dialect dialect = checked({text("encoding"), text("delimiter"), text("decimal"),
                                   value["missing"].as_strings(), text("quoting")});
  return {
      dialect,
      {delimiter_of(dialect), value["padded"] == Value{true}, value["skips_empty"] == Value{true}},
      value["conventions"]};
}

void FileStyle::add(const Dialect& given, const std::string& file) {
  const auto merge = [&](const char* name, std::string& own, const std::string& other) {
    if (!own.empty() && !other.empty() && own != other) {
      throw UsageError(fmt::format("{} was being read with the {} {}, not {}", file, name,
                                   quote(own), quote(other)));
    }
    if (!other.empty()) own = other;
  };
  merge("encoding", dialect.encoding, given.encoding);
  merge("delimiter", dialect.delimiter, given.delimiter);
  merge("decimal mark", dialect.decimal, given.decimal);
  merge("quoting", dialect.quoting, given.quoting);
  dialect.column_names = given.column_names;  // Stored in the position after the first row.
  for (const std::string& spelling : given.missing) {
    if (std::ranges::count(dialect.missing, spelling) == 0) dialect.missing.push_back(spelling);
  }
}

}  // namespace stillwell::detail
