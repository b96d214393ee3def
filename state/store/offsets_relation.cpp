#include "state/store/offsets_relation.hpp"

#include "state/format/escapes.hpp"
#include "state/format/field.hpp"
#include "state/format/from_json.hpp"
#include "state/format/stored_tables.hpp"
#include "state/format/to_json.hpp"

namespace stillwell::detail {
namespace {

Value integer_or_null(const Value& value) { return value.is<std::int64_t>() ? value : Value{}; }

/// An integer position is shown in `position` alone. Any other position is shown as JSON in
/// `value`, and `position` and `rows` expose the parts that a user may want to edit.
class OffsetsRelation final : public Relation {
 public:
  OffsetsRelation() : Relation("_offsets", kPositionsBucket.table) {
    add("kind", ColumnType::Text, Role::Key, false);
    add("name", ColumnType::Text, Role::Key, false);
    add("position", ColumnType::Integer, Role::Field, true);
    add("rows", ColumnType::Integer, Role::Field, true);
    add("value", ColumnType::Json, Role::Field, true);
    add("path", ColumnType::Text, Role::Derived, true);
  }

  void read_key(std::string_view key, std::vector<Value>& row) const override {
    const std::size_t colon = key.find(':');
    const bool has_kind = colon != std::string_view::npos && colon > 0;
    row.emplace_back(json::escape_bytes(key.substr(0, has_kind ? colon : 0)));
    row.emplace_back(json::escape_bytes(key.substr(has_kind ? colon + 1 : 0)));
  }

  void read(std::string_view bytes, bool /*with_derived*/, std::vector<Value>& row) const override {
    const Value position = decode_value(bytes);
    if (!position.is<Value::Object>()) {
      const bool is_number = position.is<std::int64_t>();
      row.insert(row.end(),
                 {integer_or_null(position), {}, is_number ? Value{} : text_of(position), {}});
      return;
    }
    const Value& byte = position[kMoveToByte];
    const Value& rows = position[kMoveToRow];
    const Value& path = position["path"];
    row.push_back(byte.is_null() ? place_of(position) : byte);
    row.push_back(rows.is_null() ? rows_of(position) : rows);
    row.push_back(text_of(position.without({kMoveToByte, kMoveToRow})));
    row.push_back(path.is<std::string>() ? Value{json::escape_bytes(path.as_string())} : Value{});
  }

  [[nodiscard]] std::string key_of(std::span<const Value> row) const override {
    const std::string kind = key_part(row, 0);
    return kind.empty() ? key_part(row, 1) : kind + ':' + key_part(row, 1);
  }

  [[nodiscard]] std::string bytes_of(std::span<const Value> row) const override {
    const Value& kind = row[0];
    const Value place = parse_if_numeric(row[2]);
    const Value rows = parse_if_numeric(row[3]);
    if (place != integer_or_null(place) || rows != integer_or_null(rows)) {
      throw InputError(
          "position and rows are whole numbers. Any other position goes in value, as JSON");
    }
    if (row[4].is_null() && place.is_null()) throw InputError("give position or value");
    Value position = row[4].is_null()
                         ? place
                         : json::read_value(json::parse(
                               row[4].is<std::string>() ? row[4].as_string() : row[4].json()));
    if (kind == Value{"input"} && position.is<Value::Object>()) {
      move_file(position, place, rows);
    } else if (rows != rows_of(position)) {
      throw InputError("rows can be set only for an input file");
    } else if (kind == Value{"source"} && !place.is_null() && has(position, "skip") &&
               place != position["after"]) {
      position = Value::object({{"after", place}, {"skip", 0}});
    } else if (!row[4].is_null() && !place.is_null() && place != place_of(position)) {
      throw InputError("position and value disagree. Set one, and the other to NULL");
    } else if (kind == Value{"source"} && !has(position, "skip")) {
      position = Value::object({{"after", position}, {"skip", 0}});
    }
    return encode_value(position);
  }

 private:
  static bool has(const Value& position, std::string_view member) {
    return position.is<Value::Object>() && !position[member].is_null();
  }
  static Value place_of(const Value& position) {
    if (has(position, "skip")) return integer_or_null(position["after"]);
    return integer_or_null(has(position, "fingerprint") ? position["offset"] : position);
  }
  static Value rows_of(const Value& position) {
    return has(position, "fingerprint") ? integer_or_null(position["rows"]) : Value{};
  }

  static Value text_of(const Value& position) {
    Buffer text;
    json::write_value(text, position);
    return text.view();
  }

  static void move_file(Value& position, const Value& place, const Value& rows) {
    if (place.is_null() || rows.is_null()) throw InputError("a file's position cannot be NULL");
    if (place != position["offset"]) position.set(kMoveToByte, place);
    if (rows != position["rows"]) position.set(kMoveToRow, rows);
  }
};

}  // namespace

std::unique_ptr<Relation> offsets_relation() { return std::make_unique<OffsetsRelation>(); }

}  // namespace stillwell::detail
