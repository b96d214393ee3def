#include "state/runtime/step_state.hpp"

#include <algorithm>
#include <array>
#include <deque>

#include <zlib.h>

#include "core/data/checksum.hpp"
#include "state/format/layout.hpp"
#include "state/format/packed_commit.hpp"

namespace stillwell::detail {
namespace {

constexpr std::string_view kStepMagic = "SWKS";
/// Format 1 is a packed commit of the whole store.
constexpr char kPackedStepFormat = 1;
constexpr char kStepFormat = 2;

// A description is compressed by DEFLATE with a preset dictionary: the text that most descriptions
// share. The dictionary is part of the format, and must never change.
constexpr auto kJobDictionary = std::to_array(
    "\011max_delay\004\003ttl\004\010timezone\004\011max_ahead\004\006window\002\006center\001\0"
    "\010max_rows\002\0\341\365\005\0\0\0\0\004\014rolling_mean\005alpha\003\006adjust\001\001"
    "\010halflife\006values\006\001\004\007float64\005times\006\001\004\004time\004\005int64"
    "\007\005\003key\006\001\004\004time\0\006shards\002\0\002\0\0\0\0\0\0\006stages\007\001"
    "\007\012\010operator\007\003\002op\004\005input\006\001\004\006target\0\007outputs\007\001"
    "\004\007float64\005timed\001\0\013looks_ahead\001\0\005table\002\020\0\0\0\0\0\0\0"
    "\015state_version\002\001\0\0\0\0\0\0\0\006schema\007\003\005value\004\007float64"
    "\006weight\004\007float64\004time\004\004time\007derived\007\0"
    "\012next_table\002\022\0\0\0\0\0\0\0");
/// zlib's code for a stream with no header, and the largest window.
constexpr int kRawDeflate = -15;

const Bytef* zlib_bytes(const char* bytes) { return reinterpret_cast<const Bytef*>(bytes); }

/// Runs `deflate` or `inflate` on the whole input. Returns false unless the stream ends.
bool run_zlib(z_stream& stream, int (*run)(z_streamp, int), std::string_view in, std::string& out) {
  stream.next_in = const_cast<Bytef*>(zlib_bytes(in.data()));
  stream.avail_in = static_cast<uInt>(in.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  const bool has_ended = run(&stream, Z_FINISH) == Z_STREAM_END;
  out.resize(stream.total_out);
  return has_ended;
}

/// Returns the encoded description.
std::string expand_job(std::string_view compressed) {
  constexpr std::size_t kLargestRatio = 1032;
  ByteReader in{compressed};
  std::string text(std::min<std::uint64_t>(in.take_length(), kLargestRatio * compressed.size()), 0);
  z_stream stream{};
  if (inflateInit2(&stream, kRawDeflate) != Z_OK) throw std::bad_alloc();
  inflateSetDictionary(&stream, zlib_bytes(kJobDictionary.data()), kJobDictionary.size() - 1);
  const bool is_whole = run_zlib(stream, inflate, in.take_rest(), text);
  inflateEnd(&stream);
  if (!is_whole) throw StoreError("the description of this state's job is corrupt");
  return text;
}

/// The members of the progress that a state keeps. The others follow from the job.
constexpr std::array<std::string_view, 9> kStepProgress{"rows",      "held",        "timers",
                                                        "time_unit", "clock",       "last_time",
                                                        "is_epoch",  "clock_state", "deadlines"};
constexpr std::size_t kStepCounts = 3;

void write_progress(const Value& progress, Buffer& out) {
  std::uint64_t present = 0;
  for (std::size_t i = 0; i < kStepProgress.size(); ++i) {
    const Value& member = progress[kStepProgress[i]];
    if (i < kStepCounts) {
      append_length(out, static_cast<std::uint64_t>(member.as_integer()));
    } else if (!member.is_null()) {
      present |= std::uint64_t{1} << (i - kStepCounts);
    }
  }
  append_length(out, present);
  for (std::size_t i = kStepCounts; present != 0; ++i, present >>= 1) {
    if ((present & 1) != 0) append_text_with_length(out, encode_value(progress[kStepProgress[i]]));
  }
}

Value read_progress(ByteReader& in) {
  Value::Object members;
  members.reserve(kStepProgress.size());
  for (std::size_t i = 0; i < kStepCounts; ++i) {
    members.push_back({std::string{kStepProgress[i]}, static_cast<std::int64_t>(in.take_length())});
  }
  std::uint64_t present = in.take_length();
  for (std::size_t i = kStepCounts; i < kStepProgress.size(); ++i, present >>= 1) {
    if ((present & 1) == 0) continue;
    members.push_back({std::string{kStepProgress[i]}, decode_value(in.take_text())});
  }
  return members;
}

/// What follows the format byte, once the checksum has been verified.
ByteReader step_body(std::string_view bytes) {
  ByteReader in{verified(kStepMagic, bytes)};
  (void)in.take(kStepMagic.size() + 1);
  return in;
}

std::vector<Changes> as_commit(const StepState& state) {
  Value progress = state.progress;
  progress.set("keys", 1);
  progress.set("pending", 0);
  std::vector<Changes> all;
  all.reserve(state.entries.size() + 2);
  Changes& meta = all.emplace_back(kMetaBucket);
  meta.put(kJobEntry, expand_job(state.job));
  meta.put(kProgressEntry, encode_value(progress));
  Changes& schemas = all.emplace_back(kRowSchemasBucket);
  for (std::size_t id = 0; id < state.schemas.size(); ++id) {
    schemas.put(std::to_string(id), state.schemas[id]);
  }
  for (const auto& [table, entry] : state.entries) {
    all.emplace_back(entry_key(table, state.key).bucket).put(state.key, entry);
  }
  return all;
}

}  // namespace

std::string compress_job(const Value& description) {
  const std::string text = encode_value(description);
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, kRawDeflate, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  deflateSetDictionary(&stream, zlib_bytes(kJobDictionary.data()), kJobDictionary.size() - 1);
  std::string compressed(deflateBound(&stream, text.size()), 0);
  run_zlib(stream, deflate, text, compressed);  // It cannot fail, given that much room.
  deflateEnd(&stream);
  Buffer out;
  append_length(out, text.size());
  return std::string{out.view()} + compressed;
}

bool StepState::is_current(std::string_view bytes) {
  return bytes.size() > kStepMagic.size() && bytes.starts_with(kStepMagic) &&
         bytes[kStepMagic.size()] == kStepFormat;
}

StepState StepState::read(std::string_view bytes) {
  ByteReader in = step_body(bytes);
  StepState state{in.take_text()};
  state.progress = read_progress(in);
  for (std::uint64_t left = in.take_length(); left > 0; --left) {
    state.schemas.push_back(in.take_text());
  }
  state.key = in.take_text();
  while (!in.done()) {
    const auto table = static_cast<std::uint32_t>(in.take_length());
    if (!is_sharded(table)) throw StoreError("this state has an entry in no table of keys");
    state.entries.emplace_back(table, in.take_text());
  }
  return state;
}

std::string StepState::bytes() const {
  if (entries.empty()) return {};
  Buffer out;
  out.append(kStepMagic);
  out.append(&kStepFormat, 1);
  append_text_with_length(out, job);
  write_progress(progress, out);
  append_length(out, schemas.size());
  for (const std::string_view schema : schemas) append_text_with_length(out, schema);
  append_text_with_length(out, key);
  for (const auto& [table, entry] : entries) {
    append_length(out, table);
    append_text_with_length(out, entry);
  }
  out.append(checksum(kStepMagic, out.view()));
  return std::string{out.view()};
}

StepStore::StepStore(std::string_view bytes) {
  if (bytes.empty()) return;
  if (bytes.size() <= kStepMagic.size() || !bytes.starts_with(kStepMagic)) {
    throw StoreError("these bytes are not the state of a step");
  }
  if (StepState::is_current(bytes)) {
    commit(as_commit(StepState::read(bytes)));
  } else if (bytes[kStepMagic.size()] == kPackedStepFormat) {
    commit(unpack(step_body(bytes).take_rest()));
  } else {
    throw StoreError("this state has a newer format than this release reads");
  }
}

void StepStore::commit(std::span<const Changes> all) {
  for (const Changes& changes : all) buckets_.insert(changes.bucket());
  contents_->commit(all);
}

std::unique_ptr<Snapshot> StepStore::snapshot() const { return contents_->snapshot(); }

std::optional<std::string> StepStore::key() const {
  const std::unique_ptr<Snapshot> now = snapshot();
  std::optional<std::string> found;
  for (const Bucket bucket : buckets_) {
    if (is_sharded(bucket.table)) now->scan(bucket, [&](auto key, auto) { found = key; });
  }
  return found;
}

std::string StepStore::bytes(std::string_view job, std::span<const std::uint32_t> tables) const {
  const std::optional<std::string> only = key();
  if (!only) return {};
  const std::unique_ptr<Snapshot> now = snapshot();
  StepState state{.job = job, .progress = read_meta(*now, kProgressEntry), .key = *only};
  std::deque<std::string> kept;
  while (auto schema = read_entry(*now, {kRowSchemasBucket, std::to_string(kept.size())})) {
    state.schemas.emplace_back(kept.emplace_back(std::move(*schema)));
  }
  const auto copy = [&](std::uint32_t from, std::uint32_t to) {
    if (auto entry = read_entry(*now, entry_key(from, *only))) {
      state.entries.emplace_back(to, kept.emplace_back(std::move(*entry)));
    }
  };
  std::uint32_t next = 0;
  for (; next < kFirstStageTable; ++next) {
    if (is_sharded(next)) copy(next, next);
  }
  for (const std::uint32_t table : tables) {
    copy(table, next++);
    copy(table + 1, next++);
  }
  return state.bytes();
}

}  // namespace stillwell::detail
