// The read-only system tables, which show everything in a store except states and positions.

#include <map>

#include "io/sql/table.hpp"
#include "state/format/escapes.hpp"
#include "state/keyed/row_schema.hpp"

namespace stillwell::detail {
namespace {

using Row = std::vector<Value>;

class ComputedTable final : public SqlTable {
 public:
  using Make = std::function<Row(std::uint32_t partition)>;

  ComputedTable(std::string table_name, std::vector<TableColumn> table_columns,
                std::size_t partitions, Make make)
      : partitions_(partitions), make_(std::move(make)) {
    name = std::move(table_name);
    columns = std::move(table_columns);
  }

  [[nodiscard]] std::size_t partitions() const override { return partitions_; }

  void read(std::size_t partition, bool /*with_derived*/, Row& cells) const override {
    Row made = make_(static_cast<std::uint32_t>(partition));
    for (std::size_t i = 0; i < made.size(); ++i) {
      cells.push_back(std::move(made[i]));
      if ((i + 1) % columns.size() == 0) {
        cells.emplace_back(std::to_string(partition) + ':' + std::to_string(i));
      }
    }
  }

 private:
  std::size_t partitions_;
  Make make_;
};

/// The `_held` or `_timers` table.
class BufferTable final : public SqlTable {
 public:
  BufferTable(const SqlSession& session, StoredTable::Kind kind)
      : session_(&session), kind_(kind), spaces_(key_spaces(session.job)) {
    const bool of_timers = kind == StoredTable::Kind::Timers;
    name = of_timers ? "_timers" : "_held";
    keys = spaces_.front().columns.size();
    const std::vector<TableColumn> own{
        {"stage", ColumnType::Text},  {"waits_for", ColumnType::Text},
        {"time", ColumnType::Time},   {"sequence", ColumnType::Integer},
        {"source", ColumnType::Text}, {"line", ColumnType::Integer},
        {"row", ColumnType::Json}};
    SqlNames names;
    names.take("_id");
    for (const std::string& column : spaces_.front().columns) {
      columns.push_back({names.take(column), ColumnType::Text});
    }
    for (const TableColumn& column : own) columns.push_back({names.take(column.name), column.type});
    if (spaces_.size() > 1) columns.push_back({names.take("by"), ColumnType::Json});
    is_empty_ =
        read_meta(*session.snapshot, kProgressEntry)[of_timers ? "timers" : "held"] == Value{0};
  }

  [[nodiscard]] std::size_t partitions() const override { return is_empty_ ? 0 : kShards; }

  void read(std::size_t partition, bool /*with_derived*/, Row& cells) const override {
    for (const StoredTable& part : session_->parts) {
      if (part.kind != kind_) continue;
      scan_in_order(*session_->snapshot, {part.table, static_cast<std::uint32_t>(partition)},
                    [&](auto key, auto buffer) { add_rows(part, key, buffer, cells); });
    }
  }

  void find(std::span<const Value> key, bool /*with_derived*/, Row& cells) const override {
    std::vector<std::string> texts;
    for (const Value& cell : key) texts.push_back(json::unescape_bytes(cell.as_string()));
    const std::string wanted = spaces_.front().encode(texts);
    for (const StoredTable& part : session_->parts) {
      if (part.kind != kind_ || part.has_own_keys) continue;
      if (const auto buffer = read_entry(*session_->snapshot, entry_key(part.table, wanted))) {
        add_rows(part, wanted, *buffer, cells);
      }
    }
  }

 private:
  [[nodiscard]] const char* awaited(const StoredTable& part) const {
    if (kind_ == StoredTable::Kind::Timers) return "time";
    if (part.table == kReorderTable) return "order";
    return part.table == kSuspectsTable ? "confirmation" : "future";
  }

  void add_rows(const StoredTable& part, std::string_view key, std::string_view buffer,
                Row& cells) const {
    if (shapes_.empty()) shapes_ = read_values(*session_->snapshot, kRowSchemasBucket);
    const KeySpace& space = space_of(spaces_, key);
    const std::vector<std::string> texts = space.decode(key);
    if (texts.size() != space.columns.size()) {
      throw StoreError("a stored key does not fit the key columns");
    }
    Row job_key(keys);
    Value own_key = Value::object({});
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (space.stage.empty()) {
        job_key[i] = json::escape_bytes(texts[i]);
      } else {
        own_key.set(json::escape_bytes(space.columns[i]), json::escape_bytes(texts[i]));
      }
    }
    const Value by = space.stage.empty() ? Value{} : Value{own_key.json()};
    std::size_t place = 0;
    for_each_held(buffer, [&](Time time, const StoredRow& row) {
      const Value& shape = shapes_[std::to_string(row.record.schema)];
      cells.insert(cells.end(), job_key.begin(), job_key.end());
      Record bare = row.record;
      bare.raw = {};
      RowSchema named;
      named.columns = shape["columns"].as_strings();
      cells.insert(
          cells.end(),
          {part.stage.empty() ? Value{} : Value{json::escape_bytes(part.stage)}, awaited(part),
           time == kNoTime ? Value{} : Value{time}, row.record.sequence,
           json::escape_bytes(shape["source"].as_string()), row.record.line, text_of(bare, named)});
      if (spaces_.size() > 1) cells.push_back(by);
      cells.emplace_back(std::to_string(part.table) + ':' + std::to_string(place++) + ':' +
                         std::string{key});
    });
  }

  const SqlSession* session_;
  StoredTable::Kind kind_;
  std::vector<KeySpace> spaces_;
  bool is_empty_ = false;
  mutable std::map<std::string, Value> shapes_;
};

/// Returns a row for the newest commit, each retained commit, and each edit.
Row describe_commits(const Snapshot& snapshot) {
  enum Place : std::uint8_t { Number, When, Kind, Rows, Keys, Statement, Changed };
  std::map<std::uint64_t, Row> commits;
  const auto row_of = [&](std::uint64_t commit) -> Row& {
    return commits.try_emplace(commit, Row{commit, {}, "run", {}, {}, {}, {}}).first->second;
  };
  const EntryKey wanted{kMetaBucket, kProgressEntry};
  std::vector<Version> versions = snapshot.history(wanted);
  versions.insert(versions.begin(), {snapshot.commit(), kNoTime, read_entry(snapshot, wanted)});
  for (const Version& version : versions) {
    const Value progress = decode_value(version.value.value_or(""));
    Row& row = row_of(version.commit);
    if (version.time != kNoTime) row[When] = version.time;
    row[Rows] = progress["rows"];
    row[Keys] = progress["keys"];
  }
  const std::unique_ptr<Relation> edits = edits_relation();
  snapshot.scan(kEditsBucket, [&](std::string_view commit, std::string_view bytes) {
    Row edit;
    edits->read(bytes, false, edit);
    Row& row = row_of(std::stoull(std::string{commit}));
    std::tie(row[When], row[Kind], row[Statement], row[Changed]) =
        std::tie(edit[0], edit[1], edit[2], edit[3]);
  });
  Row cells;
  for (const auto& [commit, row] : commits) cells.insert(cells.end(), row.begin(), row.end());
  return cells;
}

}  // namespace

std::vector<std::unique_ptr<SqlTable>> own_tables(const SqlSession& session) {
  std::vector<std::unique_ptr<SqlTable>> tables;
  const auto add = [&](const char* name, std::vector<TableColumn> columns, std::size_t partitions,
                       ComputedTable::Make make) {
    tables.push_back(
        std::make_unique<ComputedTable>(name, std::move(columns), partitions, std::move(make)));
  };
  const StateTable stages = stages_table(session.job);
  add("_stages", stages.columns, 1, [cells = stages.cells](std::uint32_t) { return cells; });
  for (const StoredTable::Kind kind : {StoredTable::Kind::Held, StoredTable::Kind::Timers}) {
    tables.push_back(std::make_unique<BufferTable>(session, kind));
  }
  add("_shards",
      {{"shard", ColumnType::Integer},
       {"keys", ColumnType::Integer},
       {"held", ColumnType::Integer},
       {"timers", ColumnType::Integer},
       {"bytes", ColumnType::Integer}},
      kShards, [&](std::uint32_t shard) -> Row {
        if (!session.owned[shard]) return {};
        const Value count = count_shard(*session.snapshot, session.parts, shard);
        return {shard, count["keys"], count["held"], count["timers"], count["bytes"]};
      });
  add("_commits",
      {{"commit", ColumnType::Integer},
       {"time", ColumnType::Time},
       {"kind", ColumnType::Text},
       {"rows", ColumnType::Integer},
       {"keys", ColumnType::Integer},
       {"statement", ColumnType::Text},
       {"changed", ColumnType::Integer}},
      1, [&](std::uint32_t) { return describe_commits(*session.snapshot); });
  return tables;
}

}  // namespace stillwell::detail
