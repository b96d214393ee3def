#include "io/export/parsed_export.hpp"

#include <algorithm>
#include <set>

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "core/os/file.hpp"
#include "io/export/positions.hpp"
#include "state/format/from_json.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::exports {
namespace {

using namespace json;

class LineReader {
 public:
  explicit LineReader(File file) : file_(std::move(file)) {}

  /// Returns the next line without its terminator, or nullopt at EOF. Valid until the next call.
  std::optional<std::string_view> next() {
    constexpr std::size_t kChunk = std::size_t{1} << 20;
    std::size_t end = bytes_.view().find('\n', start_);
    while (end == std::string_view::npos) {
      if (start_ > 0) bytes_.drop_front(std::exchange(start_, 0));
      const std::size_t searched = bytes_.size();
      bytes_.advance(file_.read({bytes_.reserve(kChunk), kChunk}));
      if (bytes_.size() == 0) return std::nullopt;
      if (bytes_.size() == searched) bytes_.append('\n');
      end = bytes_.view().find('\n', searched);
    }
    std::string_view line = bytes_.view().substr(start_, end - start_);
    start_ = end + 1;
    if (line.ends_with('\r')) line.remove_suffix(1);
    return line;
  }

 private:
  File file_;
  Buffer bytes_;
  std::size_t start_ = 0;
};

Value read_time_or_null(Json json) {
  Value value = read_value(json);
  if (value.is_null() || value.is<Time>()) return value;
  throw InputError("expected a time or null, found " + value.json());
}

Value read_shape(Json json) {
  const Value shape = read_value(json);
  return Value::object({{"source", shape["source"].as_string()},
                        {"untyped", shape["untyped"].as_bool()},
                        {"syntax", shape["syntax"].as_string()},
                        {"columns", Value::strings(shape["columns"].as_strings())},
                        {"notes", shape["notes"]}});
}

class ExportParser {
 public:
  ExportParser(ParsedExport& parsed, const Catalogue* catalogue)
      : parsed_(&parsed), catalogue_(catalogue) {}

  void read(LineReader& lines) {
    for (; const auto line = lines.next(); ++lines_) {
      try {
        read_line(*line);
      } catch (const Error& error) {
        fail(error.what());
      }
    }
    if (!has_ended_) fail("the file is cut: it stops before its end line");
  }

 private:
  [[noreturn]] void fail(std::string_view what) const {
    throw InputError(
        fmt::format("{}, line {}: {}. Nothing was imported", parsed_->name, lines_ + 1, what));
  }

  void read_line(std::string_view line) {
    if (has_ended_) throw InputError("there is more after the end line");
    Json json;
    if (parser_.parse(line.data(), line.size()).get(json) != simdjson::SUCCESS) {
      throw InputError(lines_ == 0 ? "it is damaged or cut, or the file is not an export"
                                   : "it is damaged or cut: it is not JSON");
    }
    Fields fields{json};
    if (lines_ == 0) check_format(fields);
    static const std::size_t suffix = line_ending({}).size();
    const std::string_view body = line.substr(0, line.size() - std::min(suffix, line.size()));
    if (fields.find("check") && !line.ends_with(line_ending(body))) {
      throw InputError(
          R"(it is damaged: its checksum is wrong. If you changed it, remove its "check")");
    }
    if (lines_ == 0) {
      read_header(fields);
    } else {
      read_entry(fields);
    }
    fields.finish();
  }

  static void check_format(Fields& fields) {
    if (!fields.has("stillwell_export")) throw InputError("the file is not an export");
    if (const auto format = fields.take("stillwell_export", read_count); format != kFormat) {
      throw InputError(
          fmt::format("the file has format {}, and this release reads format {}", format, kFormat));
    }
  }

  void read_header(Fields& fields) {
    fields.find("commit");
    parsed_->totals.shards =
        fields.take("shards", [](Json json) { return parse_shards(read_text(json)); });
    fields.take("job", [&](Json json) {
      parsed_->job = read_value(json);
      parsed_->parts = stored_tables(parsed_->job);
      parsed_->operators = operators_of(parsed_->job, catalogue_);
      spaces_ = key_spaces(parsed_->job);
    });
    if (!parsed_->totals.shards.all() && spaces_.size() > 1) {
      throw InputError("it must have all shards: " + reason_against_split(parsed_->job));
    }
    limits_.rows = fields.take("rows", read_count);
    if (limits_.rows == 0) {
      throw InputError("rows must be at least 1: a store that has taken none counts as empty");
    }
    const Value unit = fields.take("time_unit", [](Json json) {
      return json.is_null() ? Value{} : Value{time_unit_name(parse_time_unit(read_text(json)))};
    });
    parsed_->progress = Value::object({{"rows", limits_.rows}, {"time_unit", unit}});
    const std::uint64_t split_at = fields.take("split_at", read_count);
    if (split_at > limits_.rows) throw InputError("split_at must be at most rows");
    parsed_->progress.set("split_at", split_at);
    parsed_->progress.set("skipped", fields.take("skipped", read_count));
    for (const char* name : {"clock", "last_time"}) {
      parsed_->progress.set(name, fields.take(name, read_time_or_null));
    }
    if (fields.has("clock_state")) {
      parsed_->progress.set("clock_state", fields.take("clock_state", read_value));
    }
  }

  void read_entry(Fields& fields) {
    if (fields.has("key")) {
      read_key(fields);
    } else if (fields.has("position")) {
      const std::string name = fields.take("position", read_text);
      const Value position = fields.take("value", read_value);
      check_position(name, position);
      if (!parsed_->positions.emplace(name, position).second) {
        refuse_repeat("position", quote(name));
      }
    } else if (fields.has("shape")) {
      if (const auto id = fields.take("shape", read_count); id != limits_.shapes++) {
        throw InputError(fmt::format("expected shape {}, found {}", parsed_->shapes.size(), id));
      }
      parsed_->shapes.push_back(fields.take("value", read_shape));
    } else if (fields.has("pending")) {
      parsed_->totals.pending += parsed_->outbox.emplace_back(take_rows(fields, "pending")).count;
    } else if (fields.has("id")) {
      const std::string id = fields.take("id", read_text);
      if (!ids_.insert(id).second) refuse_repeat("id", quote(id));
      parsed_->ids.emplace_back(id, take_rows(fields, "rows"));
    } else if (fields.has("end")) {
      if (const auto count = fields.take("end", read_count); count != lines_) {
        throw InputError(fmt::format("expected {} before the end line, found {}",
                                     counted(count, "line"), lines_));
      }
      has_ended_ = true;
    } else {
      throw InputError("it is not a key, position, shape, pending batch, id or end line");
    }
  }

  [[noreturn]] static void refuse_repeat(std::string_view kind, const std::string& name) {
    throw InputError(fmt::format("{} {} comes twice", kind, name));
  }

  ParsedExport::Rows take_rows(Fields& fields, std::string_view name) {
    bytes_.clear();
    const auto count = fields.take(name, [&](Json all) { return read_rows(bytes_, all, limits_); });
    return {std::string{bytes_.view()}, count};
  }

  const KeySpace& take_space(Fields& fields) const {
    if (!fields.has("stage")) return spaces_.front();
    const std::string stage = fields.take("stage", read_text);
    const auto found = std::ranges::find(spaces_, stage, &KeySpace::stage);
    if (found != spaces_.end()) return *found;
    throw InputError(fmt::format("the job has no stage {} with a key of its own", quote(stage)));
  }

  void read_key(Fields& fields) {
    std::vector<std::string> texts;
    for (const Json text : fields.take("key", read_list)) texts.push_back(read_text(text));
    space_ = &take_space(fields);
    key_ = space_->encode(texts);
    shard_ = shard_of(key_);
    const auto name = [&] { return Value::strings(texts).json(); };
    if (!parsed_->totals.shards[shard_]) {
      throw InputError(fmt::format("key {} is of shard {}, and the header has shards {}", name(),
                                   shard_, format_shards(parsed_->totals.shards)));
    }
    if (&space_of(spaces_, key_) != space_) {
      throw InputError(fmt::format("key {} starts with bytes that are reserved", name()));
    }
    if (parsed_->keys.find(key_) || lookup_keys_.contains(key_)) refuse_repeat("key", name());

    is_blank_ = true;
    is_counted_ = false;
    for (std::span<const StoredTable> rest = parsed_->parts; !rest.empty();) {
      const std::string_view member = rest.front().member;
      const auto parts = rest.first(
          static_cast<std::size_t>(std::ranges::count(rest, member, &StoredTable::member)));
      if (fields.has(member)) fields.take(member, [&](Json json) { read_member(parts, json); });
      rest = rest.subspan(parts.size());
    }
    fields.finish();
    if (is_blank_) throw InputError(fmt::format("key {} has no state", name()));
    if (is_counted_) {
      parsed_->keys.intern(key_);
      ++parsed_->totals.keys;
    } else {
      lookup_keys_.insert(key_);
    }
  }

  void read_member(std::span<const StoredTable> parts, Json json) {
    if (parts.front().stage.empty()) {
      read_part(parts.front(), json);
      return;
    }
    Fields stages{json};
    for (const StoredTable& part : parts) {
      const std::string name = escape_bytes(part.stage);
      if (stages.has(name)) stages.take(name, [&](Json one) { read_part(part, one); });
    }
    stages.finish();
  }

  void read_part(const StoredTable& part, Json json) {
    if (!part.accepts(*space_)) {
      throw InputError(part.has_own_keys
                           ? R"(the stage has its own key, so the line must name it as "stage")"
                           : R"(it belongs to the job's key, so the line cannot have "stage")");
    }
    Transfer& totals = parsed_->totals;
    bytes_.clear();
    if (part.is_buffer()) {
      (part.kind == StoredTable::Kind::Timers ? totals.timers : totals.held) +=
          read_buffer(bytes_, json, limits_);
    } else {
      read_state(bytes_, part.schema, json);
      const auto op = parsed_->operators.find(part.table);
      if (op != parsed_->operators.end()) (void)op->second.load_one(bytes_.view());
    }
    const Bucket bucket{part.table, shard_};
    parsed_->entries.try_emplace(bucket, bucket).first->second.put(key_, bytes_.view());
    is_blank_ = false;
    is_counted_ |= !part.is_lookup;
  }

  ParsedExport* parsed_;
  const Catalogue* catalogue_;
  simdjson::dom::parser parser_;
  /// The number of lines before the current one.
  std::uint64_t lines_ = 0;
  bool has_ended_ = false;
  std::vector<KeySpace> spaces_;
  /// The keys that have only a lookup's row.
  std::set<std::string> lookup_keys_;
  RowLimits limits_;
  std::set<std::string> ids_;
  Buffer bytes_;

  // The current line's key.
  std::string key_;
  const KeySpace* space_ = nullptr;
  std::uint32_t shard_ = 0;
  bool is_blank_ = true;
  bool is_counted_ = false;
};

}  // namespace

ParsedExport parse_export(const std::string& path, const Catalogue* catalogue) {
  ParsedExport parsed;
  parsed.name = path == "-" ? "standard input" : path;
  LineReader lines{path == "-" ? File{STDIN_FILENO, parsed.name} : File{path, O_RDONLY}};
  ExportParser{parsed, catalogue}.read(lines);
  return parsed;
}

}  // namespace stillwell::detail::exports
