// An import reads the whole file, compares it with the store, and only then makes one commit.

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include "io/export/parsed_export.hpp"
#include "io/export/positions.hpp"
#include "state/store/location.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace detail::exports {
namespace {

Value latest_of(const Value& a, const Value& b) {
  if (!a.is<Time>() || !b.is<Time>()) return a.is<Time>() ? a : b;
  return std::max(std::get<Time>(a.variant()), std::get<Time>(b.variant()));
}

std::uint64_t count_in(const Value& progress, std::string_view name) {
  return progress[name].is_null() ? 0 : static_cast<std::uint64_t>(progress[name].as_integer());
}

/// Maps the schema ids and sequence numbers of imported rows to the store's numbering.
struct Renumbering {
  [[nodiscard]] bool changes_nothing() const {
    std::uint32_t id = 0;
    return shift == 0 && std::ranges::all_of(shapes, [&](std::uint32_t to) { return to == id++; });
  }

  void operator()(StoredRow row, Buffer& out) const {
    row.record.schema = shapes[row.record.schema];
    if (row.record.sequence >= shared) row.record.sequence += shift;
    row.write(out);
  }

  [[nodiscard]] ParsedExport::Rows of_rows(const ParsedExport::Rows& old) const {
    return {rewrite_rows(old.rows, std::cref(*this)), old.count};
  }

  std::vector<std::uint32_t> shapes{};
  /// The number of rows that both sides processed. Later sequence numbers increase by `shift`.
  std::uint64_t shared = 0;
  std::uint64_t shift = 0;
};

class Importer {
 public:
  Importer(const Snapshot& snapshot, ParsedExport& parsed)
      : snapshot_(&snapshot),
        parsed_(&parsed),
        job_(read_meta(snapshot, kJobEntry)),
        progress_(read_meta(snapshot, kProgressEntry)),
        rows_(count_in(progress_, "rows")),
        owned_(rows_ == 0 ? ShardSet{} : owned_shards(snapshot)) {}

  /// Returns the changes to commit. Throws `UsageError` if the export conflicts with the store.
  std::vector<Changes> prepare(SourcePositions choice) {
    check_job();
    check_overlap();
    add_positions(choice);
    add_shapes();
    add_keys();
    add_retained_rows();
    add_meta();
    return std::move(changes_);
  }

 private:
  void check_job() const {
    if (job_.is_null()) return;
    if (const auto lines = differences(comparable(job_), comparable(parsed_->job));
        !lines.empty()) {
      throw UsageError(fmt::format("they are of different jobs. From the store to the file:\n  {}",
                                   fmt::join(lines, "\n  ")));
    }
    const Value& own = progress_["time_unit"];
    const Value& other = parsed_->progress["time_unit"];
    if (rows_ > 0 && !own.is_null() && !other.is_null() && own != other) {
      throw UsageError(fmt::format("the store has read its times in {}, and the file in {}",
                                   own.as_string(), other.as_string()));
    }
  }

  void check_overlap() const {
    const ShardSet shared = owned_ & parsed_->totals.shards;
    if (shared.none()) return;
    if (!shared.all()) throw UsageError("they overlap: both have shards " + format_shards(shared));
    const auto refuse_if_shared = [&](std::string_view key, std::string_view /*bytes*/) {
      if (!parsed_->keys.find(key)) return;
      const std::vector<KeySpace> spaces = key_spaces(job_);
      const KeySpace& space = space_of(spaces, key);
      throw UsageError("they overlap: both have the key " +
                       Value::strings(space.decode(key)).json() +
                       (space.stage.empty() ? "" : " in stage " + quote(space.stage)));
    };
    const std::vector<StoredTable> parts = stored_tables(job_);
    for (std::uint32_t shard = 0; shard < kShards; ++shard) {
      for (const StoredTable& part : parts) {
        if (!part.is_lookup) snapshot_->scan({part.table, shard}, refuse_if_shared);
      }
    }
  }

  void add_positions(SourcePositions choice) {
    const Positions::Map before = read_positions(*snapshot_);
    std::vector<std::string> apart = source_differences(before, parsed_->positions);
    // Each part of a split job counts the rows it skips, so this check works without positions.
    if (const std::uint64_t rows = count_in(parsed_->progress, "rows"); rows != rows_) {
      apart.push_back(
          fmt::format("the store has read {}, and the file {}", counted(rows_, "row"), rows));
    }
    const bool are_parts = rows_ > 0 && !owned_.all();
    // Parts that skipped no rows were each fed only their own keys, so neither can be behind.
    const bool share_input = are_parts && skipped() > 0;
    const bool are_aligned = share_input && apart.empty();
    if (share_input && !are_aligned) check_apart(choice, apart);
    if (choice == SourcePositions::Check && rows_ == 0) choice = SourcePositions::File;
    if (are_aligned && choice != SourcePositions::File) choice = SourcePositions::Store;
    // A drain orders rows by sequence number, so the numbers must be unique.
    renumbering_.shared = are_aligned ? rows_ : split_at();
    renumbering_.shift = rows_ - renumbering_.shared;

    if (rows_ == 0 && !parsed_->totals.shards.all()) mark_imported(parsed_->positions);
    const Positions::Map after =
        join_positions(before, parsed_->positions, choice, parsed_->totals.warnings);
    Changes changed{kPositionsBucket};
    for (const auto& [name, position] : before) {
      if (!after.contains(name)) changed.erase(name);
    }
    Changes unsent{kUnsentBucket};
    for (const auto& [name, position] : after) {
      write_position(name, position, changed, unsent);
    }
    add(std::move(changed));
    add(std::move(unsent));
  }

  void check_apart(SourcePositions choice, const std::vector<std::string>& apart) {
    if (choice == SourcePositions::Check) {
      throw UsageError(fmt::format(
          "they stand at different places in their input, so rows would be lost or repeated. Run "
          "the one that is behind to the same place, or choose with --positions (positions=):\n  "
          "{}",
          fmt::join(apart, "\n  ")));
    }
    if (choice != SourcePositions::Both) return;
    parsed_->totals.warnings.push_back(fmt::format(
        "a part has skipped rows. Any of them in an input that the other has not read are lost: {}",
        fmt::join(apart, "; ")));
  }

  [[nodiscard]] std::uint64_t skipped() const {
    return count_in(progress_, "skipped") + count_in(parsed_->progress, "skipped");
  }
  /// Returns 0 unless the store is a part of a split job.
  [[nodiscard]] std::uint64_t split_at() const {
    return std::min(count_in(progress_, "split_at"), count_in(parsed_->progress, "split_at"));
  }

  void add_shapes() {
    const auto stored = read_values(*snapshot_, kRowSchemasBucket);
    std::map<std::string, std::uint32_t> ids;
    for (const auto& [id, shape] : stored) {
      ids.emplace(encode_value(shape), static_cast<std::uint32_t>(std::stoul(id)));
    }
    auto next = static_cast<std::uint32_t>(stored.size());
    Changes added{kRowSchemasBucket};
    for (const Value& shape : parsed_->shapes) {
      const auto [found, is_new] = ids.emplace(encode_value(shape), next);
      if (is_new) added.put(std::to_string(next++), found->first);
      renumbering_.shapes.push_back(found->second);
    }
    add(std::move(added));
  }

  void add_keys() {
    const bool renumbers = !renumbering_.changes_nothing();
    // Two stores of the same job may number their tables differently after different upgrades.
    const std::vector<StoredTable> own = job_.is_null() ? parsed_->parts : stored_tables(job_);
    for (auto& [bucket, entries] : parsed_->entries) {
      const auto found = std::ranges::find(parsed_->parts, bucket.table, &StoredTable::table);
      const StoredTable& part = own[static_cast<std::size_t>(found - parsed_->parts.begin())];
      const bool rewrites = renumbers && part.is_buffer();
      Changes& added = changes_.emplace_back(Bucket{part.table, bucket.shard});
      for_each_change(std::exchange(entries, Changes{bucket}).bytes(), [&](const Change& change) {
        const std::string_view bytes = change.value.value_or("");
        added.put(change.key, rewrites ? rewrite_held_rows(bytes, std::cref(renumbering_))
                                       : std::string{bytes});
      });
    }
  }

  /// Appends the file's outbox and ids to the store's. An id in both keeps the rows of both.
  void add_retained_rows() {
    RetainedRows outbox{kOutboxBucket};
    RetainedRows ids{kIdsBucket};
    for (RetainedRows* kept : {&outbox, &ids}) {
      kept->load(*snapshot_);
      kept->track();
    }
    for (const ParsedExport::Rows& rows : parsed_->outbox) {
      outbox.add(std::to_string(outbox.next_serial()), renumbering_.of_rows(rows));
    }
    const auto is_known = [&](const auto& id) { return ids.find(id.first) != nullptr; };
    if (owned_.all() && std::ranges::any_of(parsed_->ids, is_known)) {
      parsed_->totals.warnings.emplace_back(
          "both remember some of the same ids, and a repeat of one gets the rows of both");
    }
    for (const auto& [id, rows] : parsed_->ids) ids.add(id, renumbering_.of_rows(rows));
    outbox.take_changes(changes_);
    ids.take_changes(changes_);
  }

  void add_meta() {
    const Transfer& added = parsed_->totals;
    const Value& other = parsed_->progress;
    const bool keeps_unit = rows_ > 0 && !progress_["time_unit"].is_null();
    Value progress =
        Value::object({{"rows", renumbering_.shift + count_in(other, "rows")},
                       {"keys", count_in(progress_, "keys") + added.keys},
                       {"held", count_in(progress_, "held") + added.held},
                       {"timers", count_in(progress_, "timers") + added.timers},
                       {"pending", count_in(progress_, "pending") + added.pending},
                       {"time_unit", (keeps_unit ? progress_ : other)["time_unit"]},
                       {"clock", latest_of(progress_["clock"], other["clock"])},
                       {"last_time", latest_of(progress_["last_time"], other["last_time"])}});
    const bool keeps_clock = rows_ > 0 && progress["clock"] == progress_["clock"];
    if (const Value& state = (keeps_clock ? progress_ : other)["clock_state"]; !state.is_null()) {
      progress.set("clock_state", state);
    }
    Changes meta{kMetaBucket};
    if (job_.is_null()) meta.put(kJobEntry, encode_value(parsed_->job));
    if (const ShardSet owned = owned_ | added.shards; owned.all()) {
      meta.erase(kOwnedEntry);
    } else {
      meta.put(kOwnedEntry, encode_value(format_shards(owned)));
      progress.set("split_at", rows_ > 0 ? split_at() : count_in(other, "split_at"));
      progress.set("skipped", skipped());
    }
    meta.put(kProgressEntry, encode_value(progress));
    add(std::move(meta));
  }

  void add(Changes changes) {
    if (!changes.bytes().empty()) changes_.push_back(std::move(changes));
  }

  const Snapshot* snapshot_;
  ParsedExport* parsed_;

  // The store before the import. A store that has processed no rows owns no shards yet.
  Value job_;
  Value progress_;
  std::uint64_t rows_;
  ShardSet owned_;

  Renumbering renumbering_;
  std::vector<Changes> changes_;
};

Transfer import_parsed(Store& store, ParsedExport& parsed, const ImportOptions& options) {
  const StoreClaim claim{&store};
  std::vector<Changes> changes;
  try {
    changes = Importer{*store.snapshot(), parsed}.prepare(options.positions);
  } catch (const UsageError& error) {
    throw UsageError(
        fmt::format("cannot import {} into {}: {}", parsed.name, store.name(), error.what()));
  }
  const Value own = read_meta(*store.snapshot(), kJobEntry);
  const Value& job = own.is_null() ? parsed.job : own;
  store.prepare(retention_of(job), operators_of(job, options.catalogue));
  store.commit(changes);
  return parsed.totals;
}

}  // namespace
}  // namespace detail::exports

SourcePositions detail::parse_source_positions(std::string_view name) {
  const std::array<std::string, 4> names{"check", "both", "store", "file"};
  const auto* const found = std::ranges::find(names, name);
  if (found == names.end()) throw UsageError(unknown_name("choice of positions", name, names));
  return static_cast<SourcePositions>(found - names.begin());
}

Transfer import_state(Store& store, const std::string& path, const ImportOptions& options) {
  detail::exports::ParsedExport parsed = detail::exports::parse_export(path, options.catalogue);
  return detail::exports::import_parsed(store, parsed, options);
}

Transfer import_state(const std::string& location, const std::string& path,
                      const ImportOptions& options) {
  detail::exports::ParsedExport parsed = detail::exports::parse_export(path, options.catalogue);
  return detail::exports::import_parsed(*open_store(location), parsed, options);
}

}  // namespace stillwell
