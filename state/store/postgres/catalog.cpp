#include "state/store/postgres/catalog.hpp"

#include <fmt/format.h>

#include "state/format/escapes.hpp"
#include "state/format/stored_tables.hpp"
#include "state/store/offsets_relation.hpp"

namespace stillwell::detail::postgres {
namespace {

template <class Text>
std::string joined(std::size_t begin, std::size_t end, const Text& text,
                   std::string_view separator = ", ") {
  std::string all;
  for (std::size_t i = begin; i < end; ++i) all.append(i > begin ? separator : "").append(text(i));
  return all;
}

}  // namespace

Result run(Connection& connection, const std::string& statement, std::uint32_t table,
           std::span<const Array> arrays) {
  std::vector<std::string> parameters{encode_integer(table)};
  for (const Array& array : arrays) parameters.push_back(array.encode());
  return connection.run(statement, parameters);
}

TableMapping::TableMapping(const std::string& schema, std::shared_ptr<const Relation> relation)
    : relation_(std::move(relation)),
      name_(quote_identifier(schema) + '.' +
            quote_identifier(relation_ ? relation_->name() : "_entries")) {
  const Column shard{"_shard", Wire::Int8, {}, relation_ != nullptr};
  if (!relation_) {
    columns_ = {{"key", Wire::Bytea}, shard, {"value", Wire::Bytea}};
    return;
  }
  keys_ = relation_->count(Relation::Role::Key);
  fields_ = relation_->count(Relation::Role::Field);
  for (const Relation::Column& column : relation_->columns()) {
    Column& added = columns_.emplace_back(
        Column{quote_identifier(column.name), wire_of(column.type), {}, column.is_nullable});
    // jsonb would lose -0.0 and refuse a zero byte.
    if (column.type == ColumnType::Json) added.stored = "json";
    if (column.type == ColumnType::Unsigned) added.stored = "numeric(20)";
  }
  columns_.insert(columns_.begin() + static_cast<std::ptrdiff_t>(keys_), shard);
}

std::vector<Array> TableMapping::empty_arrays(std::size_t count) const {
  std::vector<Array> arrays;
  arrays.reserve(count);
  for (std::size_t i = 0; i < count; ++i) arrays.emplace_back(columns_[i].wire);
  return arrays;
}

void TableMapping::push_key(const EntryKey& lookup, std::vector<Array>& arrays) const {
  arrays[keys_].push(lookup.bucket.shard);
  if (!relation_) {
    arrays.front().push_bytes(lookup.key);
    return;
  }
  thread_local std::vector<Value> cells;
  cells.clear();
  relation_->read_key(lookup.key, cells);
  for (std::size_t i = 0; i < keys_; ++i) arrays[i].push(cells[i]);
}

void TableMapping::push_row(const EntryKey& lookup, std::string_view bytes,
                            std::vector<Array>& arrays) const {
  push_key(lookup, arrays);
  if (!relation_) {
    arrays.back().push_bytes(bytes);
    return;
  }
  thread_local std::vector<Value> cells;
  cells.clear();
  relation_->read(bytes, true, cells);
  for (std::size_t i = 0; i < cells.size(); ++i) arrays[keys_ + 1 + i].push(cells[i]);
}

std::pair<std::string, std::string> TableMapping::read(const Result& result, int row) const {
  if (!relation_) return {std::string{result.bytes(row, 0)}, std::string{result.bytes(row, 1)}};
  thread_local std::vector<Value> cells;
  cells.clear();
  for (int i = 0; std::cmp_less(i, keys_ + fields_); ++i) cells.push_back(result.cell(row, i));
  std::string key = relation_->key_of(cells);
  try {
    std::string bytes = relation_->bytes_of(cells);
    return {std::move(key), std::move(bytes)};
  } catch (const Error& error) {
    throw StoreError(
        fmt::format("{}: {}. Fix the row in PostgreSQL", relation_->describe(key), error.what()));
  }
}

std::string TableMapping::selected() const {
  // A table with no key and no fields still has a row to select.
  if (keys_ + fields_ == 0) return "1::bigint";
  return joined(0, keys_ + fields_, [&](std::size_t i) {
    const Column& column = columns_[i < keys_ ? i : i + 1];
    return fmt::format("t.{}::{}", column.name, type_name(column.wire));
  });
}

std::string TableMapping::unnested(std::size_t count) const {
  const auto parameter = [&](std::size_t i) {
    return fmt::format("${}::{}[]", i + 2, type_name(columns_[i].wire));
  };
  return fmt::format("unnest({}) WITH ORDINALITY AS given ({}, _id)", joined(0, count, parameter),
                     joined(0, count, [&](std::size_t i) { return columns_[i].name; }));
}

std::string TableMapping::table_filter() const {
  return relation_ ? "$1::bigint >= 0" : "t._table = $1::bigint";
}

std::string TableMapping::matches() const {
  const auto equal = [&](std::size_t i) {
    return fmt::format(" AND t.{0} = given.{0}", columns_[i].name);
  };
  return table_filter() + joined(0, relation_ ? keys_ : 2, equal, "");
}

std::string TableMapping::unique() const {
  if (!relation_) return "_table, _shard, key";
  return keys_ == 0 ? "(true)" : joined(0, keys_, [&](std::size_t i) { return columns_[i].name; });
}

std::string TableMapping::find() const {
  return fmt::format("SELECT {}, given._id FROM {} JOIN {} AS t ON {}", selected(),
                     unnested(keys_ + 1), name_, matches());
}

std::string TableMapping::erase() const {
  return fmt::format("DELETE FROM {} AS t USING {} WHERE {}", name_, unnested(keys_ + 1),
                     matches());
}

std::string TableMapping::set_shards() const {
  return fmt::format("UPDATE {} AS t SET _shard = given._shard FROM {} WHERE {}", name_,
                     unnested(keys_ + 1), matches());
}

std::string TableMapping::upsert() const {
  const std::size_t count = columns_.size();
  const auto cast = [&](std::size_t i) {
    return columns_[i].name +
           (columns_[i].stored.empty() ? "" : fmt::format("::{}", columns_[i].stored));
  };
  return fmt::format(
      "INSERT INTO {} AS t ({}{}) SELECT {}{} FROM {} WHERE $1::bigint >= 0 ON CONFLICT ({}) DO "
      "UPDATE SET {}",
      name_, joined(0, count, [&](std::size_t i) { return columns_[i].name; }),
      relation_ ? "" : ", _table", joined(0, count, cast), relation_ ? "" : ", $1::bigint",
      unnested(count), unique(), joined(keys_, count, [&](std::size_t i) {
        return fmt::format("{0} = excluded.{0}", columns_[i].name);
      }));
}

std::string TableMapping::scan() const {
  return fmt::format("SELECT {} FROM {} AS t WHERE {} AND t._shard = $2::bigint", selected(), name_,
                     table_filter());
}

std::pair<std::string, std::vector<std::string>> TableMapping::search(
    const KeySearch& wanted) const {
  std::vector<std::string> parameters;
  const auto given = [&](std::string text) {
    parameters.push_back(std::move(text));
    return fmt::format("${}::text", parameters.size());
  };
  std::string conditions = "true";
  for (std::size_t i = 0; i < wanted.prefix.size(); ++i) {
    const std::string text = given(json::escape_bytes(wanted.prefix[i]));
    conditions +=
        i + 1 < wanted.prefix.size()
            ? fmt::format(" AND {} = {}", columns_[i].name, text)
            : fmt::format(" AND {0} >= {1} AND starts_with({0}, {1})", columns_[i].name, text);
  }
  if (wanted.after) {
    std::vector<Value> cells;
    relation_->read_key(*wanted.after, cells);
    conditions +=
        fmt::format(" AND ({}) > ({})", unique(),
                    joined(0, keys_, [&](std::size_t i) { return given(cells[i].as_string()); }));
  }
  return {fmt::format("SELECT {0} FROM {1} WHERE {2} ORDER BY {0} LIMIT {3}", unique(), name_,
                      conditions, wanted.limit),
          std::move(parameters)};
}

std::string TableMapping::read_key(const Result& result, int row) const {
  std::vector<Value> cells;
  for (int i = 0; std::cmp_less(i, keys_); ++i) cells.push_back(result.cell(row, i));
  return relation_->key_of(cells);
}

std::string TableMapping::unsharded_rows() const {
  return fmt::format("SELECT {} FROM {} AS t WHERE {} AND t._shard IS NULL", selected(), name_,
                     table_filter());
}

std::string TableMapping::definition(std::string_view index) const {
  std::vector<Column> shown = columns_;
  const auto shard = shown.begin() + static_cast<std::ptrdiff_t>(keys_);
  std::rotate(shard, shard + 1, shown.end());
  const std::string all = joined(0, shown.size(), [&](std::size_t i) {
    const Column& column = shown[i];
    const bool is_key = i < keys_ && column.wire == Wire::Text;
    return fmt::format("{} {}{}{}", column.name,
                       column.stored.empty() ? type_name(column.wire) : column.stored,
                       is_key ? R"( COLLATE "C")" : "", column.is_nullable ? "" : " NOT NULL");
  });
  return fmt::format(
      "{}{}{}", all, relation_ ? "" : ", _table bigint NOT NULL",
      keys_ == 0 ? "" : fmt::format(", CONSTRAINT {} PRIMARY KEY ({})", index, unique()));
}

Catalog::Catalog(const std::string& schema, const Value& job, const Operators& operators)
    : job_(job),
      entries_(schema, nullptr),
      offsets_(schema, offsets_relation()),
      edits_(schema, edits_relation()) {
  if (job.is_null()) return;
  for (const auto& [name, stage] : job["stages"].as_object()) {
    stages_.try_emplace(table_of(stage), schema, stage_relation(job, name, operators));
  }
}

const TableMapping& Catalog::mapping(std::uint32_t table) const {
  if (table == kPositionsBucket.table) return offsets_;
  if (table == kEditsBucket.table) return edits_;
  const auto found = stages_.find(table);
  return found == stages_.end() ? entries_ : found->second;
}

}  // namespace stillwell::detail::postgres
