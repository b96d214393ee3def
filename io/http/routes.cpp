#include "io/http/routes.hpp"

#include <fmt/format.h>

#include "io/http/metrics.hpp"
#include "io/http/page.hpp"
#include "io/logging/log.hpp"
#include "state/format/escapes.hpp"
#include "state/format/stored_tables.hpp"
#include "state/store/offsets_relation.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::http {
namespace {

constexpr std::size_t kMaxPageSize = 1000;

Value merged(Value first, const Value& second) {
  for (const auto& [name, value] : second.as_object()) first.set(name, value);
  return first;
}

std::vector<std::string> key_param(const Query& query, const std::string& name) {
  std::vector<std::string> key = query.all(name);
  for (std::string& part : key) part = json::unescape_bytes(part);
  return key;
}

Value escaped_key(std::vector<std::string> key) {
  for (std::string& part : key) part = json::escape_bytes(part);
  return Value::strings(key);
}

/// Clients send a stage name in the escaped form that responses use.
std::optional<std::string> stage_param(const Query& query) {
  const std::optional<std::string> stage = query.one("stage");
  return stage ? std::optional{json::unescape_bytes(*stage)} : std::nullopt;
}

[[noreturn]] void refuse_key(const StateReader& reader, const std::vector<std::string>& key) {
  const std::string stored = encode_key(key, key);
  throw HttpError(404, fmt::format("{} has no state at commit {}", describe_key(key.size(), stored),
                                   reader.snapshot().commit()));
}

Value state(const StateReader& reader, const Query& query) {
  query.expect({"key"});
  const std::vector<std::string> key = key_param(query, "key");
  const Value states = reader.get(key);
  if (states.is_null()) refuse_key(reader, key);
  return Value::object({{"key", escaped_key(key)}, {"states", states}});
}

Value history(const StateReader& reader, const Query& query) {
  query.expect({"key", "stage", "limit"});
  const std::vector<std::string> key = key_param(query, "key");
  const Value changes =
      reader.history(key, stage_param(query), query.count("limit", 100, kMaxPageSize));
  if (changes.as_list().empty()) refuse_key(reader, key);
  return Value::object({{"key", escaped_key(key)},
                        {"history", changes},
                        {"states", merged(Value::object({}), reader.get(key))}});
}

std::optional<std::string> cursor_param(const KeySpace& space, const Query& query) {
  const std::optional<std::string> given = query.one("after");
  if (!given) return std::nullopt;
  const auto is_key = [&](const std::string& bytes) {
    try {
      return bytes.starts_with(space.prefix) && space.decode(bytes).size() == space.columns.size();
    } catch (const StoreError&) {
      return false;
    }
  };
  if (auto key = json::from_hex(*given); key && is_key(*key)) return key;
  throw UsageError("after must be the `next` of an earlier page, not " + quote(*given));
}

Value keys(const StateReader& reader, const Query& query) {
  query.expect({"stage", "prefix", "after", "limit"});
  const std::string stage = stage_param(query).value_or(reader.stages().front());
  const StatePage page =
      reader.page(stage, {.prefix = key_param(query, "prefix"),
                          .after = cursor_param(key_space(reader.job(), stage), query),
                          .limit = query.count("limit", 100, kMaxPageSize),
                          .check = [&] { query.check_time(); }});
  Value::List entries;
  for (const auto& [key, state] : page.entries) {
    entries.push_back(Value::object({{"key", escaped_key(key)}, {"state", state}}));
  }
  return Value::object({{"stage", json::escape_bytes(stage)},
                        {"keys", entries},
                        {"next", page.next ? Value{json::to_hex(*page.next)} : Value{}}});
}

Value offsets(const StateReader& reader, const Query& query) {
  query.expect({});
  const std::unique_ptr<Relation> table = offsets_relation();
  Value::List all;
  scan_in_order(reader.snapshot(), kPositionsBucket, [&](auto name, auto bytes) {
    std::vector<Value> cells;
    table->read_key(name, cells);
    table->read(bytes, true, cells);
    Value& row = all.emplace_back();
    for (std::size_t i = 0; i < cells.size(); ++i) row.set(table->columns()[i].name, cells[i]);
    row.set("value", decode_value(bytes));
  });
  return Value::object({{"offsets", all}});
}

Value rejects(const StateReader& reader, const Query& query) {
  query.expect({});
  const Value rows = read_meta(reader.snapshot(), kRejectsEntry);
  return Value::object({{"rejects", rows.is_null() ? Value::List{} : rows.as_list()}});
}

Value describe_stages(const Value& job) {
  Value::List stages;
  for (const auto& [name, stage] : job["stages"].as_object()) {
    stages.push_back(
        merged(Value::object({{"name", json::escape_bytes(name)}}), stage.without({"table"})));
  }
  return merged(job.without({"stages", "next_table"}), Value::object({{"stages", stages}}));
}

Value stored_counts(const StateReader& reader, const Query& /*query*/) {
  const Value progress = read_meta(reader.snapshot(), kProgressEntry);
  Value counts;
  for (const char* name : {"rows", "keys", "held", "timers", "pending", "clock"}) {
    counts.set(name, progress[name]);
  }
  return counts;
}

/// Like `stored_counts`, but from a running job's statistics, which avoids reading the store.
Value running_counts(const Value& stats) {
  return Value::object({{"commit", stats["commit"]},
                        {"rows", stats["rows_before"].as_integer() + stats["rows_in"].as_integer()},
                        {"keys", stats["keys"]},
                        {"held", stats["rows_held"]},
                        {"timers", stats["timers"]},
                        {"pending", stats["rows_pending"]},
                        {"clock", stats["clock"]}});
}

Value count_shards(const StateReader& reader, const Query& query) {
  const std::vector<StoredTable> parts = stored_tables(reader.job());
  Value::List counts;
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    query.check_time();
    counts.push_back(count_shard(reader.snapshot(), parts, shard));
  }
  return Value::object({{"counts", counts}});
}

}  // namespace

// Concurrent reads are limited, to leave CPUs for the job and threads for `/metrics`.
Value Routes::read(const Query& query, ReadHandler reading) {
  constexpr int kMaxReaders = 2;
  std::unique_lock lock{mutex_};
  if (!has_room_.wait_until(lock, query.deadline(), [&] { return readers_ < kMaxReaders; })) {
    throw HttpError(503, "other requests are still reading the store");
  }
  ++readers_;
  lock.unlock();
  const std::shared_ptr<void> release_slot{nullptr, [this](void* /*unused*/) {
                                             const std::scoped_lock again{mutex_};
                                             --readers_;
                                             has_room_.notify_one();
                                           }};
  Value answer;
  subject_->read([&](const StateReader& reader) {
    answer =
        merged(Value::object({{"commit", reader.snapshot().commit()}}), reading(reader, query));
  });
  return answer;
}

Value Routes::status(const Query& query) {
  Value live = subject_->status();
  const bool is_running = !live.is_null();
  for (const char* member : {"stats", "outages", "connections"}) {
    if (!live[member].is_null()) live.set(member, redact_texts(live[member]));
  }
  Value all = Value::object(
      {{"commit", 0}, {"store", redact_texts(subject_->store())}, {"running", is_running}});
  if (!live["stats"].is_null()) {
    return merged(merged(all, running_counts(live["stats"])), live.without({"shards"}));
  }
  try {
    if (is_running) all = merged(all, live);
    return merged(all, read(query, stored_counts));
  } catch (const HttpError& refusal) {
    if (refusal.status() != 409) throw;
    return all;
  }
}

Value Routes::stages(const Query& query) {
  query.expect({});
  const Value job = subject_->own_job();
  const ReadHandler stored = [](const StateReader& reader, const Query& /*query*/) {
    return describe_stages(reader.job());
  };
  if (job.is_null()) return read(query, stored);
  return merged(Value::object({{"commit", status(query)["commit"]}}), describe_stages(job));
}

Value Routes::shards(const Query& query) {
  query.expect({"count"});
  const Value live = subject_->status();
  Value stored = live["stats"].is_null() ? status(query) : live["stats"];
  if (query.flag("count")) stored = read(query, count_shards);
  Value::List shards;
  for (std::uint32_t i = 0; i < kShards; ++i) {
    const auto at = [&](const Value& list) { return list.is_null() ? list : list.as_list()[i]; };
    const Value shard = Value::object({{"shard", i},
                                       {"worker", at(live["shards"]["worker"])},
                                       {"load", at(live["shards"]["load"])}});
    shards.push_back(stored["counts"].is_null() ? shard : merged(shard, at(stored["counts"])));
  }
  return Value::object(
      {{"commit", stored["commit"]}, {"workers", live["workers"]}, {"shards", shards}});
}

HttpResponse Routes::health(const Query& query, bool needs_ready) try {
  const Value now = status(query);
  if (now["failed"] == Value{true}) throw StoreError("the pipeline failed part-way through a call");
  if (const auto outages = now["outages"].as_strings(); !outages.empty()) {
    throw StoreError(outages.front());
  }
  for (const std::string phase : {"starting", "reloading", "stopping"}) {
    if (needs_ready && now["phase"] == Value{phase}) throw StoreError("the job is " + phase);
  }
  return {Value::object({{"status", "ok"}, {"running", now["running"]}, {"commit", now["commit"]}})
              .json()};
} catch (const Error& error) {
  throw HttpError(503, error.what());
}

HttpResponse Routes::answer(const std::string& path, const Query& query) {
  static const std::map<std::string, ReadHandler> readings{{"/api/state", state},
                                                           {"/api/history", history},
                                                           {"/api/keys", keys},
                                                           {"/api/offsets", offsets},
                                                           {"/api/rejects", rejects}};
  const auto answer = [](const Value& value) {
    return HttpResponse{json::escape_invalid_utf8(value).json()};
  };
  if (const auto found = readings.find(path); found != readings.end()) {
    return answer(read(query, found->second));
  }
  if (path == "/api/status") return answer(status(query));
  if (path == "/api/stages") return answer(stages(query));
  if (path == "/api/shards") return answer(shards(query));
  if (path == "/metrics") {
    return {metrics(status(query)), "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (path == "/healthz" || path == "/readyz") return health(query, path == "/readyz");
  if (std::optional<HttpResponse> file = page_file(path)) return std::move(*file);

  std::vector<std::string> paths{"/api/status", "/api/stages", "/api/shards"};
  for (const auto& [known, reading] : readings) paths.push_back(known);
  paths.insert(paths.end(), {"/metrics", "/healthz", "/readyz"});
  if (path == "/api" || path == "/api/") {
    return {Value::object({{"routes", Value::strings(paths)}}).json()};
  }
  throw HttpError(404, unknown_name("route", path, paths));
}

}  // namespace stillwell::detail::http
