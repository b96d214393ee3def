#include <fmt/format.h>

#include "state/format/stored_tables.hpp"
#include "state/format/to_json.hpp"
#include "state/store/relation.hpp"
#include "stillwell/core/key_index.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/state/reader.hpp"

namespace stillwell {
namespace {

using detail::ByteReader;
using detail::quote;
using detail::StoredTable;

class Verifier {
 public:
  Verifier(const Snapshot& snapshot, const Value& job, const detail::Operators& operators)
      : snapshot_(&snapshot),
        operators_(&operators),
        parts_(detail::stored_tables(job)),
        spaces_(detail::key_spaces(job)),
        result_{snapshot.commit()} {}

  Verification run() {
    for (const StoredTable& part : parts_) {
      if (part.kind == StoredTable::Kind::State && !part.is_lookup &&
          !operators_->contains(part.table)) {
        result_.schema_only.push_back(part.stage);
      }
    }
    check_system_tables();
    for (std::uint32_t shard = 0; shard < kShards; ++shard) check_shard(shard);
    attempt("the history",
            [&] { (void)snapshot_->history({detail::kMetaBucket, detail::kProgressEntry}); });
    if (result_.problem_count == 0) attempt("the counts", [&] { check_counts(); });
    return result_;
  }

 private:
  void note(const std::string& place, const Error& error) {
    constexpr std::size_t kMaxReported = 100;
    if (++result_.problem_count <= kMaxReported) {
      result_.problems.push_back(place + ": " + error.what());
    }
  }

  void attempt(const std::string& place, const std::function<void()>& check) try {
    check();
  } catch (const Error& error) {
    note(place, error);
  }

  /// `name` formats an entry's key for error messages.
  template <class Name>
  void scan(detail::Bucket bucket, const std::string& label, const Name& name,
            const Snapshot::Visitor& check) {
    attempt(fmt::format("{}, shard {}", label, bucket.shard), [&] {
      snapshot_->scan(bucket, [&](std::string_view key, std::string_view bytes) {
        try {
          check(key, bytes);
        } catch (const Error& error) {
          note(label + ", " + name(key), error);
        }
      });
    });
  }

  void check_system_tables() {
    const auto is_value = [](auto, std::string_view bytes) { (void)detail::decode_value(bytes); };
    scan(detail::kMetaBucket, "the job", quote, is_value);
    scan(detail::kPositionsBucket, "the positions", quote, is_value);
    scan(detail::kUnsentBucket, "the unsent rows", quote, [](auto, auto) {});
    scan(detail::kRowSchemasBucket, "the shapes", quote, [&](auto key, auto bytes) {
      is_value(key, bytes);
      ++row_schemas_;
    });
    const auto edits = detail::edits_relation();
    std::vector<Value> row;
    scan(detail::kEditsBucket, "the edits", quote,
         [&](auto, auto bytes) { edits->read(bytes, false, row); });
    scan(detail::kOutboxBucket, "the outbox", quote,
         [&](auto, auto bytes) { pending_ += check_rows(bytes); });
    scan(detail::kIdsBucket, "the ids", quote, [&](auto, auto bytes) { (void)check_rows(bytes); });
  }

  void check_row(const detail::StoredRow& row) const {
    if (row.record.schema >= row_schemas_) {
      throw StoreError(fmt::format("a row has the unknown shape {}", row.record.schema));
    }
    for (const std::string_view cells : {row.record.cells, row.added}) {
      for (ByteReader in{cells}; !in.done();) detail::read_cell(in);
    }
  }

  [[nodiscard]] std::uint64_t check_rows(std::string_view bytes) const {
    ByteReader in{bytes};
    in.take_length();
    const std::uint64_t count = in.take_length();
    for (std::uint64_t i = 0; i < count; ++i) check_row(detail::StoredRow::read(in));
    in.expect_end();
    return count;
  }

  void check_shard(std::uint32_t shard) {
    detail::KeyIndex keys;
    const auto name = [&](std::string_view key) {
      return detail::space_of(spaces_, key).describe(key);
    };
    for (const StoredTable& part : parts_) {
      scan({part.table, shard}, part.label(), name,
           [&](std::string_view key, std::string_view bytes) {
             if (!part.is_lookup) keys.intern(key);
             if (!part.accepts(detail::space_of(spaces_, key))) {
               throw StoreError("the key belongs to another stage");
             }
             if (detail::shard_of(key) != shard) {
               throw StoreError(fmt::format("the key does not belong to shard {}", shard));
             }
             check_entry(part, bytes);
           });
    }
    result_.keys += keys.keys();
  }

  void check_entry(const StoredTable& part, std::string_view bytes) {
    if (part.is_buffer()) {
      (part.kind == StoredTable::Kind::Timers ? timers_ : held_) +=
          detail::for_each_held(bytes, [&](Time, const detail::StoredRow& row) { check_row(row); });
    } else if (const auto op = operators_->find(part.table); op != operators_->end()) {
      (void)op->second.load_one(bytes);
    } else {
      ByteReader in{bytes};
      detail::json::take_state(part.schema, in);
      in.expect_end();
    }
  }

  /// The key count is not checked: it lags behind an edit made in psql, and nothing depends on it.
  void check_counts() const {
    const Value progress = detail::read_meta(*snapshot_, detail::kProgressEntry);
    for (const auto& [name, count] :
         {std::pair{"held", held_}, {"timers", timers_}, {"pending", pending_}}) {
      if (progress[name] == Value{count}) continue;
      throw StoreError(
          fmt::format("{}: expected {}, found {}", name, progress[name].json(), count));
    }
  }

  const Snapshot* snapshot_;
  const detail::Operators* operators_;
  std::vector<StoredTable> parts_;
  std::vector<detail::KeySpace> spaces_;
  Verification result_;
  std::uint64_t row_schemas_ = 0;
  std::uint64_t held_ = 0;
  std::uint64_t timers_ = 0;
  std::uint64_t pending_ = 0;
};

}  // namespace

Verification StateReader::verify() const { return Verifier{*snapshot_, job_, *operators_}.run(); }

}  // namespace stillwell
