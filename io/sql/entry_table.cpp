// The editable SQL tables, which have one row for each store entry.

#include <cmath>

#include <fmt/format.h>

#include "io/reading/move_input.hpp"
#include "io/sql/table.hpp"
#include "state/store/offsets_relation.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

using Row = std::vector<Value>;

struct Entry {
  std::string key;
  std::string bytes;

  bool operator==(const Entry&) const = default;
};

/// Each row's hidden id holds the encoded entry, so that an edit need not read it again.
class EntryTable : public SqlTable {
 public:
  EntryTable(SqlSession& session, std::unique_ptr<Relation> relation)
      : session_(&session), relation_(std::move(relation)) {
    name = relation_->name();
    columns.assign(relation_->columns().begin(), relation_->columns().end());
    keys = relation_->count(Relation::Role::Key);
    derived = relation_->count(Relation::Role::Derived);
  }

  [[nodiscard]] std::size_t partitions() const override {
    return is_sharded(relation_->table()) ? kShards : 1;
  }

  void read(std::size_t partition, bool with_derived, Row& cells) const override {
    scan_in_order(*session_->snapshot, {relation_->table(), static_cast<std::uint32_t>(partition)},
                  [&](auto key, auto bytes) { add_row(key, bytes, with_derived, cells); });
  }

  void find(std::span<const Value> key, bool with_derived, Row& cells) const override {
    const std::string wanted = relation_->key_of(key);
    if (const auto bytes = read_entry(*session_->snapshot, entry_key(relation_->table(), wanted))) {
      add_row(wanted, *bytes, with_derived, cells);
    }
  }

  void change(const std::string* id, std::optional<Cells> cells) override {
    std::optional<Entry> before;
    std::optional<Entry> after;
    if (id != nullptr) {
      ByteReader in{*id};
      before = {std::string{in.take_text()}, std::string{in.take_rest()}};
    }
    std::string place = before ? relation_->describe(before->key) : "table " + quote(name);
    try {
      if (cells) {
        const Row row = merge(before, *cells);
        after = {relation_->key_of(row), {}};
        place = relation_->describe(after->key);
        after->bytes = relation_->bytes_of(row);
        check_derived(before ? *before : *after, *cells);
      }
      if (before != after) apply(before, after);
    } catch (const Error& error) {
      throw InputError(fmt::format("{}: {}. Nothing was changed", place, error.what()));
    }
    ++session_->changed;
    if (session_->dry_run_cells) list(before, after, *session_->dry_run_cells);
  }

 protected:
  /// Returns the default row for an INSERT, with a null key.
  [[nodiscard]] virtual Row blank_row() const { return Row(columns.size()); }
  /// Resolves an UPDATE's conflicts between cells that hold the same data.
  virtual void reconcile(const Row& /*before*/, Row& /*after*/) const {}
  /// Throws if the change is not allowed. May fill in the rest of `after`.
  virtual void check(const std::optional<Entry>& before, std::optional<Entry>& after) const = 0;
  /// Updates the other entries that depend on a changed one.
  virtual void propagate(const std::optional<Entry>& /*before*/,
                         const std::optional<Entry>& /*after*/) {}

  [[nodiscard]] Row row_of(const Entry& entry, bool with_derived = false) const {
    Row row;
    relation_->read_key(entry.key, row);
    relation_->read(entry.bytes, with_derived, row);
    return row;
  }

  SqlSession* session_;
  std::unique_ptr<Relation> relation_;

 private:
  void add_row(std::string_view key, std::string_view bytes, bool with_derived, Row& cells) const {
    try {
      relation_->read_key(key, cells);
      relation_->read(bytes, with_derived, cells);
    } catch (const StoreError& error) {
      throw StoreError(fmt::format("table {}, key {}: {}", quote(name), quote(key), error.what()));
    }
    thread_local Buffer id;
    id.clear();
    append_text_with_length(id, key);
    id.append(bytes);
    cells.emplace_back(id.view());
  }

  [[nodiscard]] Row merge(const std::optional<Entry>& before, Cells cells) const {
    const Row old = before ? row_of(*before) : blank_row();
    Row row = old;
    for (std::size_t i = 0; i < columns.size() - derived; ++i) {
      const std::optional<Value>& cell = cells[i];
      // An INSERT passes NULL for omitted columns.
      if (!cell || (!before && cell->is_null())) continue;
      // SQLite shows NaN as NULL, so writing NULL over NaN is not a change.
      if (!cell->is_null() || !old[i].is<double>() || !std::isnan(old[i].as_number())) {
        row[i] = *cell;
      }
    }
    if (before) reconcile(old, row);
    return row;
  }

  /// Derived cells may be set to their old values, as `UPDATE ... FROM` and `INSERT ... SELECT *`
  /// do.
  void check_derived(const Entry& entry, Cells cells) const {
    Row shown;
    for (std::size_t i = columns.size() - derived; i < columns.size(); ++i) {
      const Value given = cells[i].value_or(Value{});
      if (given.is_null()) continue;
      if (shown.empty()) shown = row_of(entry, true);
      if (given == (shown[i].is<bool>() ? Value{shown[i].as_bool() ? 1 : 0} : shown[i])) continue;
      throw InputError(fmt::format("column {} is derived, and read-only", quote(columns[i].name)));
    }
  }

  void apply(const std::optional<Entry>& before, std::optional<Entry>& after) {
    EditTransaction& edit = session_->edit;
    const std::uint32_t table = relation_->table();
    const bool stays = before && after && before->key == after->key;
    if (after && !stays && edit.get(table, after->key)) {
      throw InputError("that key is there already");
    }
    check(before, after);
    if (before && !stays) edit.set(table, before->key, std::nullopt);
    if (after) edit.set(table, after->key, after->bytes);
    propagate(before, after);
  }

  /// Returns the cells of `row` that differ from `other`, as a JSON object.
  [[nodiscard]] Value differing(const Row& row, const Row& other) const {
    if (row.empty()) return {};
    std::vector<std::string> members;
    for (std::size_t i = 0; i < columns.size() - derived; ++i) {
      if (other.empty() ? i < keys : encode_value(row[i]) == encode_value(other[i])) continue;
      const bool is_json = columns[i].type == ColumnType::Json && !row[i].is_null();
      members.push_back(Value{columns[i].name}.json() + ':' +
                        (is_json ? row[i].as_string() : row[i].json()));
    }
    return fmt::format("{{{}}}", fmt::join(members, ","));
  }

  void list(const std::optional<Entry>& before, const std::optional<Entry>& after,
            Row& cells) const {
    const Row old_row = before ? row_of(*before) : Row{};
    const Row new_row = after ? row_of(*after) : Row{};
    const auto key = std::span{before ? old_row : new_row}.first(keys);
    const char* const made = before ? "update" : "insert";
    cells.insert(cells.end(),
                 {name, after ? made : "delete", Value(Value::List(key.begin(), key.end())).json(),
                  differing(old_row, new_row), differing(new_row, old_row)});
  }
};

class StageTable final : public EntryTable {
 public:
  StageTable(SqlSession& session, const std::string& stage)
      : EntryTable(session,
                   stage_relation(without_unavailable_derived(session.job, session.operators),
                                  stage, session.operators)),
        space_(key_space(session.job, stage)) {
    if (const auto found = session.operators.find(relation_->table());
        found != session.operators.end()) {
      op_ = &found->second;
    }
    const Value& described = session.job["stages"][stage];
    looks_ahead_ = described["looks_ahead"] == Value{true};
    is_lookup_ = describes_lookup(described);
    derives_timers_ = derives_timers(described);
    shares_index_ = key_spaces(session.job).size() > 1;
    for (const Member& earlier : session.job["stages"].as_object()) {
      allows_empty_key_ |= describes_window(earlier.value) && !earlier.value["by"].is_null();
      if (earlier.name == stage) break;
    }
  }

 protected:
  [[nodiscard]] Row blank_row() const override {
    if (op_ == nullptr) return EntryTable::blank_row();
    Row row(keys);
    relation_->read(op_->initial_state(), false, row);
    return row;
  }

  void check(const std::optional<Entry>& before, std::optional<Entry>& after) const override {
    const bool is_renamed = before && after && before->key != after->key;
    const std::uint64_t count = before && (looks_ahead_ || is_renamed) ? buffered(before->key) : 0;
    if (count > 0) {
      throw InputError(
          looks_ahead_
              ? fmt::format(
                    "the stage holds {} of this key, which depend on its state. Drain first",
                    counted(count, "row"))
              : fmt::format("the key has {}, so it cannot be renamed", counted(count, "timer")));
    }
    if (!after) return;
    if (looks_ahead_) {
      throw InputError(
          "the stage looks ahead, so its states go with the rows that it holds. They can only be "
          "deleted");
    }
    if (derives_timers_ && !before) {
      throw InputError(
          "only a row can start a window or a silence, because its timer is made from that row. "
          "Their states can be updated or deleted");
    }
    check_key(after->key);
    if (op_ != nullptr) (void)op_->load_one(after->bytes);
  }

  void propagate(const std::optional<Entry>& before, const std::optional<Entry>& after) override {
    if (is_lookup_) return;
    EditTransaction& edit = session_->edit;
    if (derives_timers_ && after) edit.wake(after->key);
    if (before && after && before->key == after->key) return;
    if (before) {
      if (derives_timers_) delete_timers(before->key);
      edit.note_key_change(before->key);
    }
    if (!after) return;
    edit.note_key_change(after->key);
    if (!session_->job["ttl"].is_null()) edit.start_expiry(after->key);
  }

 private:
  void check_key(std::string_view key) const {
    if (!allows_empty_key_ && std::ranges::count(space_.decode(key), "") > 0) {
      throw InputError("no row can have an empty key");
    }
    if (shares_index_ && space_.prefix.empty() && key.starts_with(KeySpace::kMarker)) {
      throw InputError("its first bytes are reserved for the stages that have their own key");
    }
    if (const std::uint32_t shard = shard_of(key); !session_->owned[shard]) {
      throw InputError(fmt::format("its shard is {}, and the store has {}", shard,
                                   format_shards(session_->owned)));
    }
  }

  void delete_timers(std::string_view key) {
    const std::uint64_t count = buffered(key);
    if (count == 0) return;
    session_->deleted_timers += count;
    session_->edit.set(relation_->table() + 1, key, std::nullopt);
    session_->edit.wake(key);
  }

  [[nodiscard]] std::uint64_t buffered(std::string_view key) const {
    const auto buffer = session_->edit.get(relation_->table() + 1, key);
    return buffer ? for_each_held(*buffer) : 0;
  }

  KeySpace space_;
  const AnyOperator* op_ = nullptr;
  bool looks_ahead_ = false;
  bool is_lookup_ = false;
  bool derives_timers_ = false;
  /// Whether the job has several key spaces.
  bool shares_index_ = false;
  /// A window with `by` groups the rows whose key cell is missing, and later stages see that group.
  bool allows_empty_key_ = false;
};

class OffsetsTable final : public EntryTable {
 public:
  explicit OffsetsTable(SqlSession& session) : EntryTable(session, offsets_relation()) {}

 protected:
  void reconcile(const Row& before, Row& after) const override {
    check_kind(relation_->key_of(before));
    if (before[Whole] == after[Whole]) return;
    if (before[Kind] == Value{"input"}) throw InputError(std::string{kOnlyMoves});
    if (before[Position] == after[Position]) after[Position] = {};
  }

  void check(const std::optional<Entry>& before, std::optional<Entry>& after) const override {
    if (before && (after || !is_message_columns(before->key))) check_kind(before->key);
    if (!after) return;
    check_kind(after->key);
    if (is_lookup_position(after->key) || (before && is_lookup_position(before->key))) {
      throw InputError("a lookup's position can only be deleted, which loads its table again");
    }
    const bool was_file = before && before->key.starts_with("input:");
    if (!was_file && !after->key.starts_with("input:")) return;
    if (!before || before->key != after->key) throw InputError(std::string{kOnlyMoves});
    after->bytes = encode_value(resolve_position(decode_value(after->bytes)).encode());
  }

 private:
  enum Place : std::uint8_t { Kind, Name, Position, Rows, Whole };

  static constexpr std::string_view kOnlyMoves =
      "of an input file, only position and rows can be set";

  /// These may be deleted, and the next messages then give the columns.
  static bool is_message_columns(std::string_view name) {
    return name.starts_with("columns:kafka/") || name.starts_with("columns:nats/") ||
           name.starts_with("columns:mqtt/");
  }

  static void check_kind(std::string_view name) {
    if (is_sink_position(name)) throw InputError("a sink's position is read-only");
    if (name.starts_with("columns:")) throw InputError("an input's columns are read-only");
  }
};

}  // namespace

void SqlTable::change(const std::string* /*id*/, std::optional<Cells> /*cells*/) {
  throw UsageError(fmt::format("table {} is read-only", quote(name)));
}

std::vector<std::unique_ptr<SqlTable>> entry_tables(SqlSession& session) {
  std::vector<std::unique_ptr<SqlTable>> tables;
  for (const Member& stage : session.job["stages"].as_object()) {
    tables.push_back(std::make_unique<StageTable>(session, stage.name));
  }
  tables.push_back(std::make_unique<OffsetsTable>(session));
  return tables;
}

}  // namespace stillwell::detail
