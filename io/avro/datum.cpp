#include "io/avro/datum.hpp"

#include <simdjson.h>

#include "io/avro/reader.hpp"
#include "stillwell/core/error.hpp"

namespace stillwell::detail::avro {
namespace {

void read_datum(Datum& datum, simdjson::ondemand::value value, int depth) {
  constexpr int kDeepest = 128;
  if (depth > kDeepest) throw InputError("it is nested too deeply");
  const std::string_view token = value.raw_json_token();
  std::size_t count = 0;
  const auto next = [&]() -> Datum& {
    if (++count > datum.items.size()) datum.items.emplace_back();
    return datum.items[count - 1];
  };
  std::string_view text = token;
  if (token.starts_with('"')) {
    datum.form = Datum::Form::String;
    text = value.get_string().value();
  } else if (token.starts_with('{')) {
    datum.form = Datum::Form::Object;
    for (simdjson::ondemand::field field : value.get_object()) {
      Datum& member = next();
      member.name = field.unescaped_key().value();
      read_datum(member, field.value(), depth + 1);
    }
  } else if (token.starts_with('[')) {
    datum.form = Datum::Form::Array;
    for (const simdjson::ondemand::value item : value.get_array())
      read_datum(next(), item, depth + 1);
  } else if (token.starts_with(kNanJson)) {
    datum.form = Datum::Form::Nan;
  } else {
    datum.form = token.starts_with("null") ? Datum::Form::Null : Datum::Form::Literal;
  }
  datum.is_wide = datum.form == Datum::Form::Nan
                      ? token.size() > kNanJson.size()
                      : datum.form == Datum::Form::Literal && token.ends_with(kWideMark);
  if (datum.form >= Datum::Form::Array && depth > 0) {
    text = {token.data(), value.current_location().value()};
  }
  if (datum.form != Datum::Form::String) text = text.substr(0, text.find_last_not_of(" \t\r") + 1);
  datum.text = text;
  datum.items.resize(count);
}

}  // namespace

void Datum::parse(std::string_view json) try {
  thread_local simdjson::ondemand::parser parser;
  thread_local std::string padded;
  padded.assign(json).append(simdjson::SIMDJSON_PADDING, ' ');
  simdjson::ondemand::document document = parser.iterate(padded.data(), json.size(), padded.size());
  read_datum(*this, document.get_value(), 0);
} catch (const simdjson::simdjson_error& error) {
  throw InputError(error.what());
}

}  // namespace stillwell::detail::avro
