#include "state/format/json_row.hpp"

#include <simdjson.h>

namespace stillwell::detail::json {

Cell ObjectField::cell() const {
  if (kind == CellKind::Null) return {};
  return kind == CellKind::Plain ? Cell{std::string_view{text}} : Cell{Literal{text}};
}

std::vector<ObjectField> fields_of_row(std::string_view row) {
  thread_local simdjson::ondemand::parser parser;
  const simdjson::padded_string padded{row};
  simdjson::ondemand::document document = parser.iterate(padded);
  std::vector<ObjectField> fields;
  for (simdjson::ondemand::field field : document.get_object()) {
    ObjectField& found = fields.emplace_back(std::string{field.unescaped_key().value()});
    simdjson::ondemand::value value = field.value();
    std::string_view text = value.raw_json_token();
    if (text.starts_with('"')) {
      found.text = value.get_string().value();
      found.kind = CellKind::Plain;
      continue;
    }
    if (text.starts_with('{') || text.starts_with('[')) text = simdjson::to_json_string(value);
    text = text.substr(0, text.find_last_not_of(" \t\r") + 1);
    if (text == "null" || text == "NaN" || text.ends_with("Infinity")) continue;
    found.text = text;
    found.kind = CellKind::Literal;
  }
  return fields;
}

}  // namespace stillwell::detail::json
