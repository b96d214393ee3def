#include "state/keyed/row_schema.hpp"

#include <algorithm>
#include <deque>

#include <fmt/format.h>

#include "state/format/layout.hpp"
#include "state/format/tagged_cell.hpp"

namespace stillwell::detail {
namespace {

Value describe(const RowSchema& schema) {
  Value description = Value::object({{"source", schema.origin.name},
                                     {"untyped", schema.origin.untyped},
                                     {"syntax", schema.syntax},
                                     {"columns", Value::strings(schema.columns)},
                                     {"notes", schema.notes}});
  if (schema.origin.has_own_fields) description.set("own_fields", true);
  return description;
}

}  // namespace

std::size_t RowSchema::place_of(std::string_view column) const {
  return static_cast<std::size_t>(std::ranges::find(columns, column) - columns.begin());
}

const RowSchema& RowSchemas::intern(const Origin& origin, std::string_view syntax,
                                    const std::vector<std::string>& columns, const Value& notes) {
  last_ = latest();
  if (last_ == nullptr || last_->origin != origin || last_->syntax != syntax ||
      last_->columns != columns || last_->notes != notes) {
    const std::string encoded =
        encode_value(describe({origin, std::string{syntax}, columns, notes}));
    const auto found = by_description_.find(encoded);
    const bool has_id = found != by_description_.end() && found->second->id != kNoId;
    last_ = has_id ? found->second : &add(encoded);
  }
  return *last_;
}

const RowSchema& RowSchemas::add(std::string_view encoded) {
  const auto found = by_description_.find(encoded);
  if (found != by_description_.end() && found->second->id == kNoId) {
    found->second->id = static_cast<std::uint32_t>(all_.size());
    return *all_.emplace_back(found->second);
  }
  const Value description = decode_value(encoded);
  RowSchema schema{{description["source"].as_string(), description["untyped"].as_bool(),
                    DateOrder::Unknown, description["own_fields"] == Value{true}},
                   description["syntax"].as_string(),
                   description["columns"].as_strings(),
                   description["notes"],
                   static_cast<std::uint32_t>(all_.size())};
  for (const Plan::Read& read : plan_->reads) schema.places.push_back(schema.place_of(read.name));
  schema.encoded = encoded;
  RowSchema& added = cached_.emplace_back(std::move(schema));
  return *(by_description_[added.encoded] = all_.emplace_back(&added));
}

void RowSchemas::clear() {
  for (RowSchema* const schema : all_) schema->id = kNoId;
  all_.clear();
  last_ = nullptr;
  committed_ = 0;
}

const RowSchema& RowSchemas::operator[](std::uint32_t id) const {
  if (id >= all_.size()) throw StoreError(fmt::format("a stored row has the unknown shape {}", id));
  return *all_[id];
}

void RowSchemas::take_changes(std::vector<Changes>& changes) {
  if (committed_ == all_.size()) return;
  Changes& added = changes.emplace_back(kRowSchemasBucket);
  for (; committed_ < all_.size(); ++committed_) {
    added.put(std::to_string(committed_), all_[committed_]->encoded);
  }
}

void RowSchemas::load(const Snapshot& snapshot) {
  std::map<std::string, Value> stored = read_values(snapshot, kRowSchemasBucket);
  for (; !stored.empty(); ++committed_) {
    const auto next = stored.extract(std::to_string(committed_));
    if (!next) throw StoreError(fmt::format("the store has lost shape {}", committed_));
    add(encode_value(next.mapped()));
  }
}

std::string text_of(const Record& record, const RowSchema& schema) {
  if (!record.raw.empty()) return std::string{record.raw};
  std::deque<Cell> cells;
  Batch row;
  ByteReader in{record.cells};
  for (const std::string& name : schema.columns) {
    const Cell& cell = cells.emplace_back(read_cell(in));
    if (!is_private(name)) row.add(name, column_of(cell));
  }
  return row.text(0);
}

Cell plain_cell(const Cell& cell, const RowSchema& schema, std::string& storage) {
  const auto* const literal = std::get_if<Literal>(&cell);
  return literal == nullptr || schema.notes.is_null() ? cell : untag(*literal, storage);
}

std::vector<OwnedColumn> columns_of(std::span<const std::string_view> records,
                                    std::span<const std::string> names, const RowSchemas& schemas,
                                    bool typed) {
  std::vector<std::vector<Cell>> table(names.size());
  const RowSchema* schema = nullptr;
  std::vector<std::size_t> places(names.size());
  std::vector<Cell> cells;
  std::deque<std::string> storage;
  for (const std::string_view bytes : records) {
    const Record record = Record::read(bytes);
    if (schema == nullptr || schema->id != record.schema) {
      schema = &schemas[record.schema];
      for (std::size_t i = 0; i < names.size(); ++i) {
        // Columns with the same name are distinguished by position.
        const bool in_place = i < schema->columns.size() && schema->columns[i] == names[i];
        places[i] = in_place ? i : schema->place_of(names[i]);
      }
    }
    cells.clear();
    for (ByteReader in{record.cells}; !in.done();) cells.push_back(read_cell(in));
    cells.resize(schema->columns.size() + 1);
    for (std::size_t i = 0; i < names.size(); ++i) {
      const Cell& cell = cells[places[i]];
      if (typed) {
        table[i].push_back(schema->origin.untyped ? with_type(cell) : cell);
      } else {
        const bool is_literal = std::holds_alternative<Literal>(cell);
        table[i].push_back(is_literal ? plain_cell(cell, *schema, storage.emplace_back()) : cell);
      }
    }
  }
  std::vector<OwnedColumn> columns;
  columns.reserve(table.size());
  for (const std::vector<Cell>& column : table) columns.emplace_back(column);
  return columns;
}

}  // namespace stillwell::detail
