// A step's state is a serialised store with one key. The state is therefore self-describing, and a
// step runs the same code as any other pipeline.

#include "stillwell/state/key_step.hpp"

#include <set>

#include "core/data/checksum.hpp"
#include "state/format/packed_commit.hpp"
#include "state/format/stored_tables.hpp"
#include "state/runtime/driver.hpp"
#include "stillwell/state/reader.hpp"

namespace stillwell {
namespace detail {
namespace {

constexpr std::string_view kStepMagic = "SWKS";
constexpr char kStepFormat = 1;

class BytesStore final : public Store {
 public:
  explicit BytesStore(std::string_view bytes) {
    if (bytes.empty()) return;
    if (bytes.size() <= kStepMagic.size() || !bytes.starts_with(kStepMagic)) {
      throw StoreError("these bytes are not the state of a step");
    }
    if (bytes[kStepMagic.size()] != kStepFormat) {
      throw StoreError("this state has a newer format than this release reads");
    }
    ByteReader in{verified(kStepMagic, bytes)};
    (void)in.take(kStepMagic.size() + 1);
    commit(unpack(in.take_rest()));
  }

  void commit(std::span<const Changes> all) override {
    for (const Changes& changes : all) buckets_.insert(changes.bucket());
    contents_->commit(all);
  }
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const override {
    return contents_->snapshot();
  }
  void prepare(const Retention& /*retention*/, const Operators& /*operators*/) override {}
  [[nodiscard]] std::string name() const override { return "the key's state"; }

  [[nodiscard]] std::string bytes(bool has_rows) const {
    constexpr std::size_t kMaxUnusedSchemaBytes = 1024;
    const std::unique_ptr<Snapshot> now = snapshot();
    std::vector<Changes> all;
    for (const Bucket bucket : buckets_) {
      if (bucket == kEditsBucket) continue;  // These contain wall-clock times.
      Changes& changes = all.emplace_back(bucket);
      now->scan(bucket, [&](auto key, auto value) {
        if (bucket != kMetaBucket || key != kRejectsEntry) changes.put(key, value);
      });
      // Only held rows need the row schemas, which would pile up if the rows' fields keep changing.
      const bool is_unused = bucket == kRowSchemasBucket && !has_rows &&
                             changes.bytes().size() > kMaxUnusedSchemaBytes;
      if (changes.bytes().empty() || is_unused) all.pop_back();
    }
    const std::string body = std::string{kStepMagic} + kStepFormat + pack(all);
    return body + checksum(kStepMagic, body);
  }

  [[nodiscard]] std::optional<std::string> key() const {
    const std::unique_ptr<Snapshot> now = snapshot();
    std::optional<std::string> found;
    for (const Bucket bucket : buckets_) {
      if (is_sharded(bucket.table)) now->scan(bucket, [&](auto key, auto) { found = key; });
    }
    return found;
  }

 private:
  std::shared_ptr<Store> contents_ = memory_store();
  std::set<Bucket> buckets_;
};

class RejectList final : public Sink {
 public:
  explicit RejectList(std::vector<Value>& rejects) : rejects_(&rejects) {}

  [[nodiscard]] std::string name() const override { return "the rejects"; }
  bool open(const Positions& /*positions*/, const Layout& layout) override {
    columns_ = layout.columns;
    return true;
  }
  void start() override {}
  void write(const Output& output) override {
    for (std::size_t row = 0; row < output.rows; ++row) {
      Value reject;
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        reject.set(columns_[i], text_of(output.cells[i].cell(row)));
      }
      rejects_->push_back(reject.without({"source", "line"}));
    }
  }
  void mark(Positions& /*positions*/, bool /*last*/) override {}

 private:
  std::vector<Value>* rejects_;
  std::vector<std::string> columns_;
};

/// The times of the key's timers and, with `or_held`, of the first row in its reorder buffer.
std::set<Time> times_due(const Snapshot& stored, const Value& job, std::string_view key,
                         bool or_held) {
  std::set<Time> times;
  for (const StoredTable& part : stored_tables(job)) {
    const bool is_timers = part.kind == StoredTable::Kind::Timers;
    if (!is_timers && (!or_held || part.table != kReorderTable)) continue;
    const auto buffer = read_entry(stored, entry_key(part.table, key));
    if (!buffer) continue;
    bool is_first = true;
    for_each_held(*buffer, [&](Time time, const StoredRow&) {
      if (std::exchange(is_first, false) || is_timers) times.insert(time);
    });
  }
  return times;
}

std::optional<FlushRequest> flush_request_of(const StepOptions& options, Duration delay) {
  using enum KeyFlush::Reason;
  if (options.final) return FlushRequest{Drain};
  if (options.idle) return FlushRequest{.reason = Idle, .all_idle = true};
  if (options.watermark) return FlushRequest{Advance, earlier(*options.watermark, delay)};
  return std::nullopt;
}

}  // namespace
}  // namespace detail

StepResult step(Job job, std::string_view state, const Frame* rows, const StepOptions& options) {
  detail::check_single_key(job, "A host");
  job.set("workers", 1);
  job.idle_timeout.reset();
  job.memory_limit.reset();
  const Duration delay = job.max_delay.value_or(Duration{});
  const auto store = std::make_shared<detail::BytesStore>(state);
  StepResult result;
  detail::PipelineImpl pipeline{
      std::move(job), store,
      options.rejects ? std::make_unique<detail::RejectList>(result.rejects) : nullptr,
      options.change};
  pipeline.working().lookups.keep_out_of_store();
  result.rows = detail::process(pipeline, rows, {.final = options.final},
                                detail::flush_request_of(options, delay));
  const detail::KeyCounts counts = pipeline.working().counts();
  if (counts.keys > 1) throw UsageError("a step takes the rows of one key, and these have several");
  const std::optional<std::string> key = store->key();
  if (!key) return result;
  result.state = store->bytes(counts.held + counts.timers > 0);
  result.held = counts.held;
  for (const Time time :
       detail::times_due(*store->snapshot(), pipeline.description(), *key, true)) {
    result.timers.push_back(detail::later(time, delay));
  }
  // A timer that follows a window is due only once that window's rows have left.
  const Time due = pipeline.engine().next_deadline(*key);
  const auto place = std::ranges::lower_bound(result.timers, due);
  if (due != kNoTime && (place == result.timers.end() || *place != due)) {
    result.timers.insert(place, due);
  }
  return result;
}

Value decode_state(std::string_view state, const Catalogue* catalogue) {
  const detail::BytesStore store{state};
  const std::optional<std::string> key = store.key();
  if (!key) throw StoreError("this state is empty");
  const StateReader reader{store.snapshot(), catalogue};
  const auto parts = detail::decode_key(reader.job()["key"].as_list().size(), *key);
  const std::set<Time> timers = detail::times_due(reader.snapshot(), reader.job(), *key, false);
  const Value states = reader.get(parts);
  return Value::object({{"key", Value::strings(parts)},
                        {"states", states.is_null() ? Value::object({}) : states},
                        {"held", reader.info()["held"]},
                        {"timers", Value::List{timers.begin(), timers.end()}},
                        {"job", reader.job().without({"next_table"})}});
}

}  // namespace stillwell
