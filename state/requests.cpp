// Both ends of each request to a running pipeline. A request is an object that names its `command`.
//
// An edit takes two turns. The pipeline commits, and answers with that commit's number. It then
// waits for the changes, which the asker makes from its own snapshot, and commits those.

#include "state/requests.hpp"

#include <thread>

#include <fmt/format.h>

#include "state/history.hpp"
#include "state/parts.hpp"

namespace stillwell {
namespace {

using detail::Line;
using detail::store_name;

/// For so long an editor may keep a job waiting.
constexpr std::chrono::seconds kEditPatience{300};

Value lend(const Line& line, detail::Machinery& parts) {
  Value commit;
  parts.turnstile.borrow([&](bool in_run) {
    if (!in_run) {
      parts.check_usable();
      parts.commit();
    }
    commit = parts.edit([&](const Snapshot& newest) {
      line.answer(newest.commit());
      return detail::unpack(line.receive(kEditPatience).as_string());
    });
  });
  return commit;
}

/// Nothing if the job ended before it could take the edit.
std::optional<std::uint64_t> edit_running(const Line& line, const std::string& location,
                                          const Editor& editor) {
  Value paused_at;
  try {
    paused_at = line.ask(Value::object({{"command", "edit"}}));
  } catch (const IoError& error) {
    if (error.code() == ETIMEDOUT) throw;
  }
  if (paused_at.is_null()) return std::nullopt;
  std::unique_ptr<Snapshot> newest = open_snapshot(location);
  if (Value{newest->commit()} != paused_at) {
    throw StoreError(fmt::format("the running job is at commit {}, but store {} shows commit {}",
                                 paused_at.json(), store_name(location), newest->commit()));
  }
  const std::string changes = detail::pack(editor(*newest));
  newest.reset();
  try {
    return line.ask(changes).as_integer();
  } catch (const IoError& error) {
    throw StoreError(
        fmt::format("the running job did not answer ({}). _commits shows whether the edit was made",
                    error.what()));
  }
}

/// The partitions of a group commit apart, so one edit can change only one of them.
std::optional<std::string> only_one_changed(const detail::Partitions& partitions,
                                            const Editor& editor) {
  std::optional<std::string> changed;
  for (const auto& [number, partition] : partitions) {
    const std::unique_ptr<Snapshot> newest = open_snapshot(partition);
    if (newest->commit() == 0 || editor(*newest).empty()) continue;
    if (changed) {
      throw UsageError(
          "this edit would change several of a group's partitions, which commit "
          "apart. Nothing was changed. Make it in each that it is for, such as " +
          store_name(*changed));
    }
    changed = partition;
  }
  return changed;
}

}  // namespace

Value detail::answer_request(const Value& request, const Line& line, Machinery& parts) {
  if (request["command"] == Value{"edit"}) return lend(line, parts);
  if (request["command"] == Value{"status"}) return parts.watch->status();
  if (request["command"] != Value{"rescale"}) {
    throw UsageError("the running job does not know the command " + request["command"].json());
  }
  return parts.router.rescale(WorkerCount::from_value(request["workers"])).value();
}

Value detail::status_of_running(const std::string& location) try {
  const std::unique_ptr<Line> line = call_pipeline(socket_path(store_identity(location)));
  return line ? line->ask(Value::object({{"command", "status"}}), std::chrono::seconds{1})
              : Value{};
} catch (const IoError& error) {
  return error.code() == ETIMEDOUT || error.code() == EAGAIN ? Value::object({}) : Value{};
}

Rescaled rescale_running(const std::string& location, WorkerCount workers) {
  const std::filesystem::path socket = detail::socket_path(detail::store_identity(location));
  const std::unique_ptr<Line> line = detail::call_pipeline(socket);
  if (!line) {
    throw UsageError(fmt::format(
        "no job of this user is running on store {}: nothing listens at {}. A job that is started "
        "again may have any --workers",
        store_name(location), socket.string()));
  }
  const Value answer =
      line->ask(Value::object({{"command", "rescale"}, {"workers", workers.value()}}));
  const auto count = [&](const char* name) {
    return static_cast<std::size_t>(answer[name].as_integer());
  };
  return {count("from"), count("to"), count("shards_moved"), answer["load_moved"].as_number()};
}

std::uint64_t edit_store(Store& store, const Editor& editor, const Catalogue* catalogue) {
  const detail::Claim claim{&store};
  std::unique_ptr<Snapshot> newest = store.snapshot();
  const Value job = detail::read_job_entry(*newest);
  const std::vector<Changes> changes = editor(*newest);
  if (changes.empty()) return 0;
  const std::uint64_t commit = newest->commit() + 1;
  newest.reset();
  store.prepare(detail::retention_of(job), detail::operators_of(job, catalogue));
  store.commit(changes);
  return commit;
}

// A job that is starting or ending has the store, and does not listen.
std::uint64_t edit_store(const std::string& location, const Editor& editor,
                         const Catalogue* catalogue) {
  using std::chrono::steady_clock;
  if (const auto partitions = detail::partitions_of(location); !partitions.empty()) {
    const std::optional<std::string> changed = only_one_changed(partitions, editor);
    return changed ? edit_store(*changed, editor, catalogue) : 0;
  }
  const std::filesystem::path socket = detail::socket_path(detail::store_identity(location));
  const auto deadline = steady_clock::now() + std::chrono::seconds{3};
  std::shared_ptr<Store> store;
  while (!store) {
    if (const std::unique_ptr<Line> line = detail::call_pipeline(socket)) {
      if (const auto commit = edit_running(*line, location, editor)) return *commit;
    }
    try {
      store = open_store(location);
    } catch (const StoreError&) {
      if (steady_clock::now() > deadline) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds{50});
    }
  }
  return edit_store(*store, editor, catalogue);
}

}  // namespace stillwell
