#include "state/format/tagged_cell.hpp"

#include "state/format/from_json.hpp"

namespace stillwell::detail {

Cell untag(Literal literal, std::string& storage) {
  if (!literal.text.starts_with("{\"$py\"")) return literal;
  const auto tagged = json::parse(literal.text);
  // Format 1 has only `value`, which is the text of a number or a date.
  auto plain = tagged["plain"];
  if (plain.error() != simdjson::SUCCESS) plain = tagged["value"];
  if (plain.is_null()) return {};
  if (plain.is_string()) return std::string_view{storage = plain.get_string().value()};
  if (plain.is_int64()) return plain.get_int64().value();
  return plain.is_double() ? Cell{plain.get_double().value()} : Cell{literal};
}

}  // namespace stillwell::detail
