#include "check.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>

#include <fmt/format.h>

#include "core/os/file.hpp"
#include "core/os/resources.hpp"
#include "io/connect/registry.hpp"
#include "io/connect/run_files.hpp"
#include "io/http/access.hpp"
#include "io/kafka/connector.hpp"
#include "io/logging/log.hpp"
#include "report.hpp"
#include "state/format/escapes.hpp"
#include "state/runtime/pipeline_access.hpp"
#include "state/store/location.hpp"
#include "state/store/read_only_store.hpp"

namespace stillwell::detail::cli {
namespace {

/// Stands in for a pipe, whose rows a check would take from their reader.
class UnreadSource final : public Source {
 public:
  [[nodiscard]] std::string name() const override { return "the input"; }
  std::vector<std::string> open(const Positions& /*positions*/,
                                const SourceContext& /*context*/) override {
    return {};
  }
  const Rows* read() override { return nullptr; }
  void mark(std::size_t /*rows*/, Positions& /*positions*/) override {}
};

Job job_to_check(const RunPlan& plan) {
  Job job = plan.job;
  if (job.destinations.empty()) job.destinations.push_back({.to = plan.outputs.front()});
  if (plan.settings.state && !job.memory_limit) job.memory_limit = default_memory_limit();
  return job;
}

/// A run makes its store's folder, and those above it, before it opens any output. A file in such a
/// folder is checked under a name in the nearest folder that exists.
void avoid_unmade_folders(std::string& location, const std::string& store) {
  namespace fs = std::filesystem;
  if (location.empty() || has_scheme(location) || is_url(store)) return;
  const fs::path file = fs::absolute(location).lexically_normal();
  const fs::path made = fs::absolute(store).lexically_normal();
  const fs::path folder = file.parent_path();
  if (!file.has_filename() || std::ranges::mismatch(folder, made).in1 != folder.end()) return;
  fs::path existing = folder;
  std::string name = file.filename();
  for (; !File::status(existing); existing = existing.parent_path()) {
    name.insert(0, existing.filename().string() + "%2F");
  }
  if (existing != folder) location = existing / name;
}

/// What another pipeline is doing with the store that is checked.
enum class StoreUse : std::uint8_t {
  None,
  Running,
  /// Its outputs are then soon ahead of the commit that is checked, which only a file allows for.
  Committing,
};

std::vector<std::string> check_ends_of(const RunPlan& plan, const std::shared_ptr<Store>& store,
                                       StoreUse use) {
  constexpr std::chrono::seconds kPatience{5};
  const auto may_mismatch = [&](const std::string& to) {
    return use == StoreUse::Committing &&
           (has_scheme(to) || !File::status(to).value_or(FileStatus{}).regular);
  };
  Pipeline pipeline{job_to_check(plan), store,
                    plan.rejects(may_mismatch(plan.settings.rejects.value_or(""))),
                    store ? plan.settings.change : JobChange{}};
  std::vector<InputEnd> inputs(plan.settings.input.begin(), plan.settings.input.end());
  if (plan.reads_stream()) {
    inputs.clear();
    inputs.emplace_back(std::make_unique<UnreadSource>());
  }
  FileRunOptions options = plan.options;
  options.run.keep_going = [end = std::chrono::steady_clock::now() + kPatience](const Stats&) {
    return std::chrono::steady_clock::now() < end;
  };
  const RunCheck result =
      check_ends(pipeline, std::move(inputs), options, may_mismatch, use != StoreUse::None);
  std::vector<std::string> warnings = pipeline.stats().notices;
  warnings.insert(warnings.end(), result.warnings.begin(), result.warnings.end());
  for (const std::string& warning : pipeline.stats().source.warnings) {
    warnings.push_back("at the next run: " + warning);
  }
  if (!result.has_columns) {
    warnings.push_back(
        fmt::format("the input's columns and the outputs were not checked, because {}",
                    plan.reads_stream() ? "a check does not read standard input or a pipe"
                                        : "the input has no rows yet"));
  }
  return warnings;
}

/// Each partition is a store of its own, so the topics are checked apart from them.
std::vector<std::string> check_member(const RunPlan& plan) {
  const Group group = plan.group();
  kafka::check_group(plan.job, group, plan.options);
  if (!is_url(group.store)) throw UsageError("a group needs a postgresql:// store");
  for (const auto& [number, location] : partitions_of(group.store)) {
    (void)Pipeline{job_to_check(plan), open_read_only_store(location), nullptr, group.change};
  }
  RunPlan topics = plan;
  topics.settings.state.reset();
  topics.job.memory_limit.reset();
  // A member reads the job's key from the messages' keys.
  std::string& input = topics.settings.input.front();
  input += input.find('?') == std::string::npos ? "?key=" : "&key=";
  input += json::percent_encode(plan.job.key.front());
  return check_ends_of(topics, nullptr, StoreUse::None);
}

}  // namespace

std::vector<std::string> check_plan(RunPlan plan) {
  plan.options.sink.is_dry_run = true;
  if (plan.settings.group) return check_member(plan);
  if (!plan.settings.state) return check_ends_of(plan, nullptr, StoreUse::None);
  const std::shared_ptr<Store> store = open_read_only_store(*plan.settings.state);
  for (Destination& output : plan.job.destinations)
    avoid_unmade_folders(output.to, *plan.settings.state);
  for (std::string& output : plan.outputs) avoid_unmade_folders(output, *plan.settings.state);
  if (plan.settings.rejects) avoid_unmade_folders(*plan.settings.rejects, *plan.settings.state);
  const bool is_running =
      store->snapshot()->commit() > 0 && !status_of_running(*plan.settings.state).is_null();
  try {
    return check_ends_of(plan, store, is_running ? StoreUse::Running : StoreUse::None);
  } catch (const Error&) {
    const std::shared_ptr<Store> later = open_read_only_store(*plan.settings.state);
    if (later->snapshot()->commit() == store->snapshot()->commit()) throw;
    return check_ends_of(plan, later, StoreUse::Committing);
  }
}

void check(const RunArguments& arguments, const Catalogue& catalogue) {
  const RunPlan plan{arguments, catalogue};
  if (plan.settings.listen) (void)http::Access{plan.server_options()};
  print_warnings(check_plan(plan));
  if (arguments.quiet) return;
  write_log(LogLevel::Info, "checked", arguments.job_file.value_or("the job") + " is valid");
}

}  // namespace stillwell::detail::cli
