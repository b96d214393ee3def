#include "stillwell/io/export.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "core/os/file.hpp"
#include "io/export/format.hpp"
#include "state/format/layout.hpp"
#include "state/format/to_json.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace detail::exports {
namespace {

using namespace detail::json;

File open_output(const std::string& path, bool overwrite) {
  if (path == "-") return {STDOUT_FILENO, "standard output"};
  const auto found = File::status(path);
  if (found && found->regular && found->size > 0 && !overwrite) {
    throw UsageError(path +
                     " exists. Name another file, or replace it with --overwrite (overwrite=True)");
  }
  return {path, O_WRONLY | O_CREAT | O_TRUNC};
}

class Exporter {
 public:
  Exporter(const Snapshot& snapshot, const ExportOptions& options)
      : snapshot_(&snapshot),
        job_(read_meta(snapshot, kJobEntry)),
        progress_(read_meta(snapshot, kProgressEntry)) {
    if (job_.is_null() || progress_["rows"] == Value{0}) {
      throw UsageError("the store has taken no rows, so it has nothing to export");
    }
    parts_ = stored_tables(job_);
    spaces_ = key_spaces(job_);
    const ShardSet owned = owned_shards(snapshot);
    totals_.shards = options.shards.value_or(owned);
    if (totals_.shards.none()) throw UsageError("an export needs at least one shard");
    if (const ShardSet lacking = totals_.shards & ~owned; lacking.any()) {
      throw UsageError(fmt::format("the store has shards {}, and not {}", format_shards(owned),
                                   format_shards(lacking)));
    }
    if (!totals_.shards.all() && spaces_.size() > 1) {
      throw UsageError("cannot export only some shards: " + reason_against_split(job_));
    }
    std::uint32_t first = 0;
    while (first < kShards && !owned[first]) ++first;
    has_sinks_ = totals_.shards[first];
    if (owned.all() || totals_.shards != owned) progress_.set("split_at", Value{progress_["rows"]});
    if (owned.all()) progress_.set("skipped", 0);
  }

  Transfer write_to(const File& file) {
    file_ = &file;
    write_members({{"stillwell_export", kFormat},
                   {"commit", snapshot_->commit()},
                   {"shards", format_shards(totals_.shards)},
                   {"rows", progress_["rows"]},
                   {"split_at", progress_["split_at"]},
                   {"skipped", progress_["skipped"]},
                   {"time_unit", progress_["time_unit"]},
                   {"clock", progress_["clock"]},
                   {"last_time", progress_["last_time"]}});
    if (const Value& state = progress_["clock_state"]; !state.is_null()) {
      write_members({{"clock_state", state}});
    }
    write_line({{"job", job_}});
    write_positions();
    write_shapes();
    if (has_sinks_) write_retained(kOutboxBucket);
    write_retained(kIdsBucket);
    for (std::uint32_t shard = 0; shard < kShards; ++shard) {
      if (totals_.shards[shard]) write_shard(shard);
    }
    write_line({{"end", lines_}});
    file.write(out_.view());
    return totals_;
  }

 private:
  struct Entry {
    std::string key;
    std::size_t part;
    std::string bytes;
  };

  void begin(std::string_view member) {
    out_.append(out_.size() == line_start_ ? '{' : ',');
    append_json_string(out_, member);
    out_.append(':');
  }

  void end_line() {
    constexpr std::size_t kFlushBytes = std::size_t{1} << 20;
    out_.append(line_ending(out_.view().substr(line_start_)));
    out_.append('\n');
    ++lines_;
    if (out_.size() > kFlushBytes) {
      file_->write(out_.view());
      out_.clear();
    }
    line_start_ = out_.size();
  }

  void write_members(std::initializer_list<Member> members) {
    for (const auto& [name, value] : members) {
      begin(name);
      write_value(out_, value);
    }
  }

  void write_line(std::initializer_list<Member> members) {
    write_members(members);
    end_line();
  }

  void write_positions() {
    for (const auto& [name, value] : read_positions(*snapshot_)) {
      if (has_sinks_ || !is_sink_position(name)) {
        write_line({{"position", name}, {"value", value}});
      }
    }
  }

  void write_shapes() {
    const auto shapes = read_values(*snapshot_, kRowSchemasBucket);
    for (std::size_t id = 0; id < shapes.size(); ++id) {
      const auto shape = shapes.find(std::to_string(id));
      if (shape == shapes.end()) throw StoreError(fmt::format("the store has lost shape {}", id));
      write_line({{"shape", id}, {"value", shape->second}});
    }
  }

  /// Writes the outbox or the ids, oldest first. Both fit in memory, as they do in a pipeline.
  void write_retained(Bucket bucket) {
    std::multimap<std::uint64_t, std::pair<std::string, std::string>> by_age;
    snapshot_->scan(bucket, [&](std::string_view name, std::string_view bytes) {
      ByteReader in{bytes};
      const std::uint64_t serial = in.take_length();
      in.take_length();
      by_age.emplace(serial, std::pair{name, has_sinks_ ? in.take_rest() : ""});
    });
    for (const auto& [serial, entry] : by_age) {
      ByteReader in{entry.second};
      if (bucket == kOutboxBucket) {
        begin("pending");
        totals_.pending += write_rows(out_, in);
      } else {
        begin("id");
        write_text(out_, entry.first);
        begin("rows");
        write_rows(out_, in);
      }
      end_line();
    }
  }

  /// Scans are unordered, so the shard's entries are sorted to group them by key.
  void write_shard(std::uint32_t shard) {
    std::vector<Entry> entries;
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      snapshot_->scan({parts_[part].table, shard}, [&](auto key, auto bytes) {
        entries.push_back({std::string{key}, part, std::string{bytes}});
      });
    }
    std::ranges::sort(entries, {}, [](const Entry& e) { return std::tie(e.key, e.part); });
    for (auto first = entries.begin(); first != entries.end();) {
      const auto last =
          std::find_if(first, entries.end(), [&](const Entry& e) { return e.key != first->key; });
      const KeySpace& space = space_of(spaces_, first->key);
      const Value key = Value::strings(space.decode(first->key));
      write_members({{"key", key}});
      if (!space.stage.empty()) write_members({{"stage", space.stage}});
      try {
        write_entries({first, last});
      } catch (const StoreError& error) {
        throw StoreError(fmt::format("key {}: {}", key.json(), error.what()));
      }
      first = last;
    }
  }

  /// Completes a key's line.
  void write_entries(std::span<const Entry> entries) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const StoredTable& part = parts_[entries[i].part];
      const auto shares_member = [&](std::size_t other) {
        return other < entries.size() && parts_[entries[other].part].member == part.member;
      };
      const bool continues = i > 0 && shares_member(i - 1);
      if (!continues) begin(part.member);
      if (!part.stage.empty()) {
        out_.append(continues ? ',' : '{');
        append_json_string(out_, escape_bytes(part.stage));
        out_.append(':');
      }
      write_part(part, entries[i].bytes);
      if (!part.stage.empty() && !shares_member(i + 1)) out_.append('}');
    }
    end_line();
    const auto is_lookup = [&](const Entry& entry) { return parts_[entry.part].is_lookup; };
    if (!std::ranges::all_of(entries, is_lookup)) ++totals_.keys;
  }

  void write_part(const StoredTable& part, std::string_view bytes) {
    ByteReader in{bytes};
    if (part.is_buffer()) {
      (part.kind == StoredTable::Kind::Timers ? totals_.timers : totals_.held) +=
          write_buffer(out_, in);
    } else {
      write_state(out_, part.schema, in);
    }
    in.expect_end();
  }

  const Snapshot* snapshot_;
  Value job_;
  Value progress_;
  std::vector<StoredTable> parts_;
  std::vector<KeySpace> spaces_;
  /// Whether the export has the store's first shard, which carries the data that must not be
  /// duplicated: the sinks' positions, the outbox, and the rows returned for a repeated id.
  bool has_sinks_ = false;
  Transfer totals_;

  const File* file_ = nullptr;
  Buffer out_;
  std::size_t line_start_ = 0;
  std::uint64_t lines_ = 0;
};

}  // namespace
}  // namespace detail::exports

Transfer export_state(const Snapshot& snapshot, const std::string& path,
                      const ExportOptions& options) {
  detail::exports::Exporter exporter{snapshot, options};
  const detail::File file = detail::exports::open_output(path, options.overwrite);
  Transfer done = exporter.write_to(file);
  if (path != "-" && file.status().regular) {
    file.sync();
    detail::File::sync_name(path);
  }
  return done;
}

}  // namespace stillwell
