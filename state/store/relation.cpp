#include "state/store/relation.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "state/format/escapes.hpp"
#include "state/format/stored_tables.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

class StateRelation final : public Relation {
 public:
  StateRelation(std::string_view name, KeySpace space, const Value& stage,
                std::optional<AnyOperator> op)
      : Relation(name, table_of(stage)),
        space_(std::move(space)),
        op_(std::move(op)),
        is_lookup_(describes_lookup(stage)) {
    for (const std::string& column : space_.columns) {
      add(column, ColumnType::Text, Role::Key, false);
    }
    for (const auto& [column, schema] : stage["schema"].as_object()) {
      const Field& field = fields_.emplace_back(schema);
      add(column, field.type(), Role::Field, field.is_nullable() || shows_empty_as_null(field));
    }
    for (const auto& [column, schema] : stage["derived"].as_object()) {
      add(column, derived_.emplace_back(column, schema).second.type(), Role::Derived, true);
    }
  }

  [[nodiscard]] bool can_hold(std::string_view key) const override {
    if (!space_.prefix.empty()) return key.starts_with(space_.prefix);
    return space_.columns.size() == 1 || !key.starts_with(KeySpace::kMarker);
  }

  void read_key(std::string_view key, std::vector<Value>& row) const override {
    if (!can_hold(key)) throw StoreError("a stored key belongs to another stage");
    if (space_.columns.size() == 1) {
      row.emplace_back(json::escape_bytes(key.substr(space_.prefix.size())));
      return;
    }
    const std::vector<std::string> parts = space_.decode(key);
    if (parts.size() != space_.columns.size()) {
      throw StoreError("a stored key does not fit the key columns");
    }
    for (const std::string& part : parts) row.emplace_back(json::escape_bytes(part));
  }

  void read(std::string_view bytes, bool with_derived, std::vector<Value>& row) const override {
    ByteReader in{bytes};
    for (const Field& field : fields_) {
      Value& cell = row.emplace_back(field.read(in));
      if (shows_empty_as_null(field) && cell == Value{""}) cell = {};
    }
    in.expect_end();
    const Value shown = with_derived && !derived_.empty() ? show(bytes) : Value{};
    for (const auto& [column, field] : derived_) row.push_back(field.show(shown[column]));
  }

  [[nodiscard]] std::string key_of(std::span<const Value> row) const override {
    std::vector<std::string> parts;
    parts.reserve(space_.columns.size());
    for (std::size_t i = 0; i < space_.columns.size(); ++i) parts.push_back(key_part(row, i));
    return space_.encode(parts);
  }

  [[nodiscard]] std::string bytes_of(std::span<const Value> row) const override {
    thread_local Buffer bytes;
    bytes.clear();
    for (std::size_t i = 0, column = space_.columns.size(); i < fields_.size(); ++i, ++column) {
      if (shows_empty_as_null(fields_[i]) && row[column].is_null()) {
        fields_[i].write(bytes, "");
        continue;
      }
      try {
        fields_[i].write(bytes, row[column]);
      } catch (const Error& error) {
        throw InputError(fmt::format("column {}: {}", quote(columns()[column].name), error.what()));
      }
    }
    return std::string{bytes.view()};
  }

 private:
  /// A lookup stores a missing text as an empty one.
  [[nodiscard]] bool shows_empty_as_null(const Field& field) const {
    return is_lookup_ && field.type() == ColumnType::Text;
  }

  /// Returns null if the operator rejects the state, so that the row can still be viewed and fixed.
  [[nodiscard]] Value show(std::string_view bytes) const try {
    return op_ ? op_->load_one(bytes)->show(0) : Value{};
  } catch (const StoreError&) {
    return {};
  }

  KeySpace space_;
  std::optional<AnyOperator> op_;
  bool is_lookup_;
  std::vector<Field> fields_;
  std::vector<std::pair<std::string, Field>> derived_;
};

}  // namespace

std::string SqlNames::fit(std::string_view name) {
  constexpr std::size_t kLongest = 63;
  std::string text = name.empty() ? "_" : json::escape_bytes(name);
  if (text.size() <= kLongest) return text;
  std::size_t kept = kLongest - 9;
  while ((static_cast<unsigned char>(text[kept]) & 0xC0U) == 0x80) --kept;
  return fmt::format("{}_{:08x}", text.substr(0, kept), hash_bytes(name) >> 32U);
}

std::string SqlNames::take(std::string_view name) {
  for (std::string longer{name};; longer += '_') {
    std::string folded = fit(longer);
    for (char& c : folded) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    if (std::ranges::count(taken_, folded) > 0) continue;
    taken_.push_back(std::move(folded));
    return fit(longer);
  }
}

std::string quote_identifier(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

Relation::Relation(std::string_view name, std::uint32_t table)
    : name_(SqlNames::fit(name)), table_(table) {
  // Reserve Stillwell's internal columns and PostgreSQL's system columns.
  for (const char* own : {"_id", "_shard", "ctid", "cmin", "cmax", "xmin", "xmax", "tableoid"}) {
    names_.take(own);
  }
}

void Relation::add(std::string_view name, ColumnType type, Role role, bool is_nullable) {
  columns_.push_back({{names_.take(name), type}, role, is_nullable});
}

std::size_t Relation::count(Role role) const {
  return static_cast<std::size_t>(std::ranges::count(columns_, role, &Column::role));
}

std::string Relation::key_part(std::span<const Value> row, std::size_t column) const {
  const Value& cell = row[column];
  if (cell.is<std::string>()) return json::unescape_bytes(cell.as_string());
  if (cell.is<std::int64_t>()) return cell.json();
  throw InputError(
      fmt::format("column {}: a key is a text, not {}", quote(columns_[column].name), cell.json()));
}

std::string Relation::describe(std::string_view key) const {
  std::vector<Value> cells;
  read_key(key, cells);
  std::string text = "table " + quote(name_);
  for (const Value& cell : cells) {
    text += (&cell == cells.data() ? ", key " : ", ") + quote(cell.as_string());
  }
  return text;
}

std::unique_ptr<Relation> stage_relation(const Value& job, const std::string& stage,
                                         const Operators& operators) {
  const Value& described = job["stages"][stage];
  const auto op = operators.find(table_of(described));
  return std::make_unique<StateRelation>(
      stage, key_space(job, stage), described,
      op == operators.end() ? std::nullopt : std::optional{op->second});
}

std::unique_ptr<Relation> edits_relation() {
  const Value schema = Value::object({{"time", "time"},
                                      {"kind", "text"},
                                      {"statement", "text"},
                                      {"changed", Value::list({"optional", "int64"})}});
  return std::make_unique<StateRelation>(
      "_edits", KeySpace{std::vector<std::string>{"commit"}},
      Value::object(
          {{"table", kEditsBucket.table}, {"schema", schema}, {"derived", Value::object({})}}),
      std::nullopt);
}

StateTable stages_table(const Value& job) {
  using enum ColumnType;
  StateTable table{{{"name", Text},
                    {"position", Integer},
                    {"op", Text},
                    {"operator", Json},
                    {"input", Json},
                    {"target", Text},
                    {"state_version", Json},
                    {"schema", Json}}};
  for (const auto& [name, stage] : job["stages"].as_object()) {
    const Value& target = stage["target"];
    table.cells.insert(table.cells.end(),
                       {json::escape_bytes(name), table.rows() + 1, stage["operator"]["op"],
                        stage["operator"].json(), stage["input"].json(),
                        target.is_null() ? target : Value{json::escape_bytes(target.as_string())},
                        stage["state_version"].json(), stage["schema"].json()});
  }
  return table;
}

void scan_in_order(const Snapshot& snapshot, Bucket bucket, const Snapshot::Visitor& visit) {
  Arena bytes;
  std::vector<std::pair<std::string_view, std::string_view>> entries;
  snapshot.scan(bucket, [&](std::string_view key, std::string_view value) {
    entries.emplace_back(bytes.keep(key), bytes.keep(value));
  });
  std::ranges::sort(entries);
  for (const auto& [key, value] : entries) visit(key, value);
}

}  // namespace stillwell::detail
