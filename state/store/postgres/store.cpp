// A writer holds an advisory lock, and has an epoch that every commit checks. The lock is lost with
// the connection, so another writer or an edit may get in before the writer reconnects. Either one
// increments the epoch, which fences the old writer.

#include "state/store/postgres/store.hpp"

#include <deque>

#include <fmt/format.h>

#include "core/os/connection_status.hpp"
#include "state/format/layout.hpp"
#include "state/format/packed_commit.hpp"
#include "state/store/postgres/group.hpp"
#include "state/store/postgres/reader.hpp"
#include "state/store/postgres/schema.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::postgres {
namespace {

/// Sends one table's changes, in statements of a bounded size.
class TableWriter {
 public:
  TableWriter(Connection& connection, const TableMapping& mapping, std::uint32_t table)
      : connection_(&connection),
        mapping_(&mapping),
        table_(table),
        rows_(mapping.row_arrays()),
        erased_(mapping.key_arrays()) {}

  void add(const Changes& changes) {
    constexpr std::size_t kMaxBytes = std::size_t{4} << 20;
    for_each_change(changes.bytes(), [&](const Change& change) {
      if (!change.value && !mapping_->can_hold(change.key)) return;
      const EntryKey lookup{changes.bucket(), change.key};
      change.value ? mapping_->push_row(lookup, *change.value, rows_)
                   : mapping_->push_key(lookup, erased_);
      bytes_ += change.key.size() + change.value.value_or("").size() + sizeof(Bucket);
      if (change.key.size() > longest_.size()) longest_ = change.key;
      if (bytes_ >= kMaxBytes) send();
    });
  }

  void send() try {
    if (erased_.front().size() > 0) {
      run(*connection_, mapping_->erase(), table_, std::exchange(erased_, mapping_->key_arrays()));
    }
    if (rows_.front().size() > 0) {
      run(*connection_, mapping_->upsert(), table_, std::exchange(rows_, mapping_->row_arrays()));
    }
    bytes_ = 0;
  } catch (const Disconnected&) {
    throw;
  } catch (const StoreError& error) {
    constexpr std::size_t kLongestIndexed = 2600;
    if (longest_.size() < kLongestIndexed) throw;
    throw StoreError(
        fmt::format("{}. The key {} has {} bytes, and PostgreSQL can index about 2,700",
                    error.what(), quote(longest_), longest_.size()));
  }

 private:
  Connection* connection_;
  const TableMapping* mapping_;
  std::uint32_t table_;
  std::vector<Array> rows_;
  std::vector<Array> erased_;
  std::size_t bytes_ = 0;
  std::string_view longest_;
};

/// Returns the value that `commit` writes to `entry` in the meta bucket, or null.
Value meta_in(std::span<const Changes> commit, std::string_view entry) {
  Value found;
  for (const Changes& changes : commit) {
    if (changes.bucket() != kMetaBucket) continue;
    for_each_change(changes.bytes(), [&](const Change& change) {
      if (change.key == entry && change.value) found = decode_value(*change.value);
    });
  }
  return found;
}

class PostgresStore final : public Store {
 public:
  /// If `group` is given, the store is one of that group's partitions.
  PostgresStore(Url url, const StoreOptions& options, std::optional<Url> group = {})
      : url_(std::move(url)),
        group_(std::move(group)),
        schema_(quote_identifier(url_.schema)),
        timeout_(options.reconnect_for),
        readers_(std::make_shared<ConnectionPool>(url_)) {
    if (!connect()) {
      if (!group_) {
        throw StoreError(name() +
                         " is in use: it has one writer at a time, which may be an edit that psql "
                         "has not committed");
      }
      terminate_writer(url_);
      if (!connect()) throw FencedError(name() + " was taken by another member of the group");
    }
    if (const Result encoding =
            writer_->run("SELECT setting FROM pg_settings WHERE name = 'server_encoding' AND "
                         "setting NOT IN ('UTF8', 'SQL_ASCII')");
        encoding.rows() > 0) {
      fail(fmt::format("its database is in {}, which cannot hold every key. Use one in UTF8",
                       encoding.bytes(0, 0)));
    }
    writer_->script("BEGIN");
    if (!read_owner(*writer_, url_)) {
      refuse_group(*writer_, url_);
      make_store(*writer_, url_);
    }
    set_replica_identities(*writer_, url_);
    writer_->script(fmt::format("UPDATE {}._owner SET epoch = epoch + 1", schema_));
    owner_ = read_owner(*writer_, url_).value_or(Owner{});
    catalog_ = std::make_shared<const Catalog>(url_.schema, read_job(*writer_, url_), operators_);
    assign_shards();
    read_history();
    if (group_) attach_to_group(*writer_, *group_, *catalog_);
    writer_->script("COMMIT");
    readers_->expect(owner_.epoch, owner_.commit);
  }

  void commit(std::span<const Changes> changes) override {
    if (failed_) fail("an earlier commit failed; open the store again");
    failed_ = true;
    std::shared_ptr<const Catalog> catalog = catalog_;
    if (const Value job = meta_in(changes, kJobEntry); !job.is_null()) {
      catalog = std::make_shared<const Catalog>(url_.schema, job, operators_);
    }
    const HistoryRow row = retain(changes);
    retry<Disconnected>({timeout_}, status_, [&] {
      try {
        if (!writer_ && reconnect_and_check_commit()) return;
        write(changes, *catalog, row);
      } catch (const Disconnected&) {
        writer_.reset();
        throw;
      } catch (...) {
        if (writer_) writer_->roll_back();
        throw;
      }
    });
    const std::scoped_lock lock{mutex_};
    readers_->expect(owner_.epoch, ++owner_.commit);
    catalog_ = std::move(catalog);
    failed_ = false;
  }

  void renew_writer_lock(bool is_required) override {
    constexpr std::chrono::seconds kBetweenTries{1};
    if (writer_ && !writer_->has_ended()) {
      status_.set_up();
      return;
    }
    const auto now = std::chrono::steady_clock::now();
    if (!is_required && now < next_try_) return;
    next_try_ = now + kBetweenTries;
    try {
      retry<Disconnected>({is_required ? timeout_ : Duration{}}, status_,
                          [&] { (void)reconnect_and_check_commit(); });
    } catch (const Disconnected& error) {
      writer_.reset();
      status_.set_down(error.what());
      if (is_required) throw;
    }
  }

  void prepare(const Retention& retention, const Operators& operators) override {
    retention_ = retention;
    operators_ = operators;
    auto catalog = std::make_shared<const Catalog>(url_.schema, catalog_->job(), operators_);
    const std::scoped_lock lock{mutex_};
    catalog_ = std::move(catalog);
  }

  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const override {
    return make_snapshot(readers_, timeout_);
  }
  [[nodiscard]] std::unique_ptr<Snapshot> read_latest() const override {
    const std::scoped_lock lock{mutex_};
    return make_latest_view(readers_, timeout_, catalog_, owner_.commit);
  }
  [[nodiscard]] std::string name() const override { return "store " + url_.name; }
  [[nodiscard]] std::string identity() const override { return owner_.identity; }
  /// An index entry has at most 2,704 bytes, with its own header.
  [[nodiscard]] std::optional<std::size_t> longest_key() const override { return 2600; }

 private:
  struct HistoryRow {
    std::uint64_t commit = 0;
    Time time = kNoTime;
    std::uint64_t size = 0;
  };

  [[noreturn]] void fail(std::string_view reason) const {
    throw StoreError(fmt::format("store {}: {}", url_.name, reason));
  }

  [[noreturn]] void fenced() const {
    throw FencedError(
        name() +
        ": another writer, or an edit, used the store while this job was disconnected. This job "
        "has committed nothing since; run it again to resume from the store's current state");
  }

  /// Returns false if another session holds the lock. Polls, as a killed writer's lock can linger.
  bool connect() {
    constexpr int kLockAttempts = 20;
    auto made = std::make_unique<Connection>(url_);
    made->script("SET stillwell.writer = on");
    // Our previous session may still be alive on the server, and may still be committing.
    if (!session_.empty()) {
      made->run(
          fmt::format("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {} = $1::text",
                      kSession),
          {session_});
    }
    for (int attempt = 0; attempt < kLockAttempts; ++attempt) {
      const Result lock =
          made->run(fmt::format("SELECT {} FROM pg_stat_activity WHERE pid = pg_backend_pid() AND "
                                "(SELECT pg_try_advisory_lock({}))",
                                kSession, lock_key("$1::text")),
                    {url_.schema});
      if (lock.rows() == 0) {
        made->script("SELECT pg_sleep(0.05)");
        continue;
      }
      session_ = lock.bytes(0, 0);
      writer_ = std::move(made);
      return true;
    }
    return false;
  }

  /// Reconnects, and returns whether the commit that was in flight was applied.
  bool reconnect_and_check_commit() {
    writer_.reset();
    if (!connect()) {
      Connection other{url_};
      if (read_owner(other, url_).value_or(Owner{}).epoch != owner_.epoch) fenced();
      throw Disconnected(name() + " is locked by another session");
    }
    const Owner now = read_owner(*writer_, url_).value_or(Owner{});
    if (now.epoch != owner_.epoch) fenced();
    if (now.commit < owner_.commit) {
      fail(fmt::format("it has lost commits: expected commit {}, found only {}", owner_.commit,
                       now.commit));
    }
    return now.commit > owner_.commit;
  }

  void write(std::span<const Changes> all, const Catalog& catalog, const HistoryRow& row) {
    writer_->script("BEGIN");
    const Result owned = writer_->run(
        fmt::format(
            "UPDATE {}._owner SET commit = commit + 1 WHERE epoch = $1 AND commit = $2 RETURNING 1",
            schema_),
        {encode_integer(owner_.epoch), encode_integer(owner_.commit)});
    if (owned.rows() != 1) fenced();
    if (&catalog != catalog_.get()) {
      if (group_) lock_group(*writer_, *group_);
      change_job(*writer_, url_, *catalog_, catalog);
      set_replica_identities(*writer_, url_);
      if (group_) attach_to_group(*writer_, *group_, catalog);
    }
    std::map<std::uint32_t, TableWriter> tables;
    for (const Changes& changes : all) {
      const std::uint32_t table = changes.bucket().table;
      if (catalog_->stages().contains(table) && !catalog.stages().contains(table)) continue;
      tables.try_emplace(table, *writer_, catalog.mapping(table), table).first->second.add(changes);
    }
    for (auto& [table, writer] : tables) writer.send();
    write_history(all, row);
    writer_->script("COMMIT");
  }

  /// Adds the next commit to the history, and evicts commits beyond the retention limits. The
  /// result's size is 0 if the commit is too large to retain.
  HistoryRow retain(std::span<const Changes> changes) {
    HistoryRow next{owner_.commit + 1, wall_clock(), size_of(changes)};
    history_.push_back(next);
    retained_ += next.size;
    while (!history_.empty() &&
           !retention_.keeps(next.time - history_.front().time, history_.size() - 1, retained_)) {
      retained_ -= history_.front().size;
      history_.pop_front();
    }
    if (history_.empty()) next.size = 0;
    return next;
  }

  void write_history(std::span<const Changes> changes, const HistoryRow& row) {
    const Value progress = meta_in(changes, kProgressEntry);
    const auto count = [&](const char* name) {
      return encode_integer(progress[name].is_null() ? 0 : progress[name].as_integer());
    };
    writer_->run(
        fmt::format("WITH old AS (DELETE FROM {0}._history WHERE commit < $1) "
                    "INSERT INTO {0}._history VALUES ($2, $3, $4, $5, $6, nullif($7::bytea, ''))",
                    schema_),
        {encode_integer(history_.empty() ? row.commit : history_.front().commit),
         encode_integer(row.commit), format_time(row.time), count("rows"), count("keys"),
         encode_integer(row.size), row.size > 0 ? pack(changes) : ""});
  }

  void read_history() {
    const Result rows = writer_->run(
        fmt::format("SELECT commit, time, size FROM {}._history ORDER BY commit", schema_));
    for (int i = 0; i < rows.rows(); ++i) {
      history_.push_back(
          {rows.count(i, 0), parse_time(rows.bytes(i, 1)).value_or(Time{}), rows.count(i, 2)});
      retained_ += history_.back().size;
    }
  }

  /// Assigns shards to the rows that external clients wrote.
  void assign_shards() {
    for (const auto& [table, mapping] : catalog_->stages()) {
      const Result unsharded_rows = run(*writer_, mapping.unsharded_rows(), table);
      std::vector<Array> keys = mapping.key_arrays();
      for (int row = 0; row < unsharded_rows.rows(); ++row) {
        mapping.push_key(entry_key(table, mapping.read(unsharded_rows, row).first), keys);
      }
      if (unsharded_rows.rows() > 0) run(*writer_, mapping.set_shards(), table, keys);
    }
  }

  static constexpr std::string_view kSession =
      "concat(pid, ' ', extract(epoch FROM backend_start))";

  Url url_;
  std::optional<Url> group_;
  std::string schema_;
  Duration timeout_;
  std::shared_ptr<ConnectionPool> readers_;

  /// Guards writes to the commit number and the catalog, and reads of them by other threads.
  mutable std::mutex mutex_;
  Owner owner_;
  std::shared_ptr<const Catalog> catalog_;

  // Used only by the committing thread. `writer_` is null after the connection is lost.
  std::unique_ptr<Connection> writer_;
  std::string session_;
  std::chrono::steady_clock::time_point next_try_;
  bool failed_ = false;
  ConnectionStatus status_{"state", url_.name};
  Retention retention_;
  Operators operators_;
  std::deque<HistoryRow> history_;
  std::uint64_t retained_ = 0;
};

}  // namespace

std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options) {
  return std::make_shared<PostgresStore>(Url::of_primary(location), options);
}

std::unique_ptr<Snapshot> open_snapshot(const std::string& location) {
  return make_snapshot(std::make_shared<ConnectionPool>(Url{location}), {});
}

std::string identity(const std::string& location) {
  const Url url{location};
  Connection connection{url};
  const std::optional<Owner> owner = read_owner(connection, url);
  if (!owner) {
    refuse_group(connection, url);
    throw UsageError("there is no store at " + url.name);
  }
  return owner->identity;
}

std::string name(const std::string& location) { return Url{location}.name; }

Partitions partitions(const std::string& location) {
  const Url url{location};
  Connection connection{url};
  return read_partitions(connection, url);
}

std::shared_ptr<Store> take_partition(const std::string& location, std::int32_t partition) {
  const Url group = Url::of_primary(location);
  const StoreOptions options;
  std::shared_ptr<Store> store;
  retry<Disconnected>({options.reconnect_for}, {}, [&] {
    store = std::make_shared<PostgresStore>(Url::of_primary(group.partition(partition)), options,
                                            group);
  });
  return store;
}

}  // namespace stillwell::detail::postgres
