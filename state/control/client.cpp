// The client side of the control socket. A request is an object with a `command` member.
//
// An edit needs two round trips. The pipeline commits and replies with the commit number. The
// client then computes changes from its own snapshot and sends them, and the pipeline commits them.

#include "state/control/client.hpp"

#include <thread>

#include <fmt/format.h>

#include "state/control/socket.hpp"
#include "state/format/packed_commit.hpp"
#include "state/format/stored_tables.hpp"
#include "state/store/location.hpp"

namespace stillwell {
namespace {

/// Returns the edit's commit number, or nullopt if the job ended before it could accept the edit.
std::optional<std::uint64_t> edit_running(const detail::ControlConnection& connection,
                                          const std::string& location,
                                          const detail::Editor& editor) {
  Value paused_at;
  try {
    paused_at = connection.ask(Value::object({{"command", "edit"}}));
  } catch (const IoError& error) {
    if (error.code() == ETIMEDOUT) throw;
  }
  if (paused_at.is_null()) return std::nullopt;
  std::unique_ptr<Snapshot> newest = open_snapshot(location);
  if (Value{newest->commit()} != paused_at) {
    throw StoreError(fmt::format("the running job is at commit {}, but store {} shows commit {}",
                                 paused_at.json(), detail::store_name(location), newest->commit()));
  }
  const std::string changes = detail::pack(editor(*newest));
  newest.reset();
  try {
    return connection.ask(changes).as_integer();
  } catch (const IoError& error) {
    throw StoreError(
        fmt::format("the running job did not answer ({}). _commits shows whether the edit was made",
                    error.what()));
  }
}

/// A group's partitions commit independently, so an edit may change at most one of them.
std::optional<std::string> only_one_changed(const detail::Partitions& partitions,
                                            const detail::Editor& editor) {
  std::optional<std::string> changed;
  for (const auto& [number, partition] : partitions) {
    const std::unique_ptr<Snapshot> newest = open_snapshot(partition);
    if (newest->commit() == 0 || editor(*newest).empty()) continue;
    if (changed) {
      throw UsageError(
          "this edit would change several of a group's partitions, which commit "
          "independently. Nothing was changed. Apply it to each affected partition, such as " +
          detail::store_name(*changed));
    }
    changed = partition;
  }
  return changed;
}

}  // namespace

Value detail::status_of_running(const std::string& location) try {
  const auto connection = connect_to_pipeline(socket_path(store_identity(location)));
  return connection
             ? connection->ask(Value::object({{"command", "status"}}), std::chrono::seconds{1})
             : Value{};
} catch (const IoError& error) {
  return error.code() == ETIMEDOUT || error.code() == EAGAIN ? Value::object({}) : Value{};
}

Rescaled rescale_running(const std::string& location, WorkerCount workers) {
  const std::filesystem::path socket = detail::socket_path(detail::store_identity(location));
  const auto connection = detail::connect_to_pipeline(socket);
  if (!connection) {
    throw UsageError(fmt::format(
        "no job of this user is running on store {}: nothing listens at {}. A job that is started "
        "again may have any --workers",
        detail::store_name(location), socket.string()));
  }
  const Value answer =
      connection->ask(Value::object({{"command", "rescale"}, {"workers", workers.value()}}));
  const auto count = [&](const char* name) {
    return static_cast<std::size_t>(answer[name].as_integer());
  };
  return {count("from"), count("to"), count("shards_moved"), answer["load_moved"].as_number()};
}

std::uint64_t detail::edit_store(Store& store, const detail::Editor& editor,
                                 const Catalogue* catalogue) {
  const detail::StoreClaim claim{&store};
  std::unique_ptr<Snapshot> newest = store.snapshot();
  const Value job = detail::read_job_entry(*newest);
  const std::vector<detail::Changes> changes = editor(*newest);
  if (changes.empty()) return 0;
  const std::uint64_t commit = newest->commit() + 1;
  newest.reset();
  store.prepare(detail::retention_of(job), detail::operators_of(job, catalogue));
  store.commit(changes);
  return commit;
}

// Retries, because a job that is starting or stopping has the store open but is not listening.
std::uint64_t detail::edit_store(const std::string& location, const detail::Editor& editor,
                                 const Catalogue* catalogue) {
  using std::chrono::steady_clock;
  if (const auto partitions = detail::partitions_of(location); !partitions.empty()) {
    const std::optional<std::string> changed = only_one_changed(partitions, editor);
    return changed ? detail::edit_store(*changed, editor, catalogue) : 0;
  }
  const std::filesystem::path socket = detail::socket_path(detail::store_identity(location));
  const auto deadline = steady_clock::now() + std::chrono::seconds{3};
  std::shared_ptr<Store> store;
  while (!store) {
    if (const auto connection = detail::connect_to_pipeline(socket)) {
      if (const auto commit = edit_running(*connection, location, editor)) return *commit;
    }
    try {
      store = open_store(location);
    } catch (const StoreError&) {
      if (steady_clock::now() > deadline) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds{50});
    }
  }
  return detail::edit_store(*store, editor, catalogue);
}

}  // namespace stillwell
