// Decides what becomes of each of a store's tables under a changed job. migration.cpp does it.

#include "state/evolve/job_upgrade.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include <fmt/format.h>

#include "state/evolve/job_description.hpp"
#include "state/evolve/migration.hpp"
#include "state/evolve/state_compatibility.hpp"
#include "state/job/plan.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

using Names = std::vector<std::string>;

bool has(const Names& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

/// As a shell takes it.
std::string reset_flag(const std::string& stage) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (std::ranges::all_of(stage, is_plain)) return "--reset " + stage;
  std::string flag = "--reset='";
  for (const char c : stage) flag += c == '\'' ? R"('\'')" : std::string{c};
  return flag + '\'';
}

Names stages_of(const Value& job) {
  Names names;
  for (const Member& stage : job["stages"].as_object()) names.push_back(stage.name);
  return names;
}

/// What is worth showing of a stage's differences.
Value essence(const Value& stage) {
  return stage.without({"table", "derived", "outputs", "timed", "looks_ahead"});
}

JobUpgrade fresh_start(const Job& job) {
  JobUpgrade made;
  for (std::uint32_t i = 0; i < job.stages.size(); ++i) {
    made.tables.push_back(kFirstStageTable + (2 * i));
  }
  made.job = describe_job(job, made.tables);
  made.job.set("next_table", made.tables.back() + 2);
  return made;
}

class Successor {
 public:
  Successor(const Snapshot& stored, Value before, const Job& job, const JobChange& change)
      : job_(&job),
        change_(&change),
        before_(std::move(before)),
        made_(fresh_start(job)),
        next_table_(static_cast<std::uint32_t>(before_["next_table"].as_integer())),
        migration_(stored, before_) {}

  JobUpgrade decide(const std::string& store) {
    judge_settings();
    for (std::size_t i = 0; i < job_->stages.size(); ++i) made_.tables[i] = place(job_->stages[i]);
    for (const std::string& name : stages_of(before_)) {
      if (made_.job["stages"][name].is_null()) remove(name);
    }
    made_.job = describe_job(*job_, made_.tables);
    made_.job.set("next_table", next_table_);
    judge_held_rows();
    if (!refusals_.empty()) {
      if (differences().empty()) {
        throw UsageError(fmt::format("{} cannot be reset. {}", store, fmt::join(refusals_, "\n")));
      }
      throw UsageError(fmt::format(
          "{} was written by another job. The differences:\n  {}\n{}\nNothing was changed. In "
          "Python, these are evolve=True and reset=[...]",
          store, fmt::join(differences(), "\n  "), fmt::join(refusals_, "\n")));
    }
    if (!change_->reset.empty()) made_.job.set("reset", Value::strings(change_->reset));
    Names done = differences();
    for (const std::string& name : reset_) done.push_back("reset " + quote(name));
    made_.migration =
        migration_.changes(made_.job, *job_, fmt::format("{}", fmt::join(done, "; ")));
    return std::move(made_);
  }

 private:
  [[nodiscard]] Names differences() const {
    const auto shown = [](const Value& job) {
      Value plain = comparable(job).without({"order"});
      Value stages;
      for (const auto& [name, stage] : plain["stages"].as_object()) {
        stages.set(name, essence(stage));
      }
      plain.set("stages", stages);
      return plain;
    };
    Names lines = stillwell::detail::differences(shown(before_), shown(made_.job));
    if (lines.empty() && stages_of(before_) != stages_of(made_.job)) {
      lines.push_back(fmt::format("the order of the stages: {} -> {}",
                                  Value::strings(stages_of(before_)).json(),
                                  Value::strings(stages_of(made_.job)).json()));
    }
    return lines;
  }

  [[nodiscard]] bool has_changed(const char* setting) const {
    return before_[setting] != made_.job[setting];
  }
  /// A time column that is only added changes nothing that is stored.
  [[nodiscard]] bool has_other_time() const {
    return has_changed("time") && !before_["time"].is_null();
  }

  void judge_settings() {
    const bool starts_anew = has_changed("key") || has_other_time();
    Names changed;
    for (const char* name : {"timezone", "max_delay", "max_ahead", "reject_duplicates", "ttl"}) {
      if (has_changed(name)) changed.emplace_back(name);
    }
    if (has_other_time()) changed.emplace_back("time");
    if (!changed.empty() && !change_->evolve && !has_changed("key") && migration_.has_keys()) {
      refusals_.push_back(fmt::format("To keep the states under the new {}, add --evolve.",
                                      fmt::join(changed, " and ")));
    }
    if (starts_anew) migration_.forget_time();
    if (!starts_anew && has_changed("ttl") && before_["ttl"].is_null()) migration_.start_expiry();
    if (starts_anew || (!changed.empty() && !Plan{*job_}.watches_keys)) {
      migration_.drop(kKeyTimesTable);
    }
    if (!before_["timezone"].is_null() && (starts_anew || has_changed("timezone"))) {
      migration_.drop(kIntervalsTable);
    }
    for (const auto& [setting, table] :
         {std::pair{"max_delay", kReorderTable}, {"max_ahead", kSuspectsTable}}) {
      if (before_[setting].is_null() || (!starts_anew && !made_.job[setting].is_null())) continue;
      need_drain(table, fmt::format("by {}", setting));
      migration_.drop(table);
    }
  }

  void need_drain(std::uint32_t table, const std::string& place) {
    if (const std::uint64_t rows = migration_.waiting(table); rows > 0) {
      refusals_.push_back(
          fmt::format("It holds {} {}. Drain first: run the earlier job without --keep-open, or "
                      "call its drain().",
                      counted(rows, "row"), place));
    }
  }

  static bool is_map(const Value& stage) {
    return stage["operator"]["op"] == Value{"stateful_map"};
  }

  void drop(const std::string& name) {
    const Value& stage = before_["stages"][name];
    if (!is_map(stage)) need_drain(table_of(stage) + 1, "in stage " + quote(name));
    if (has(change_->reset, name)) reset_.push_back(name);
    migration_.drop(table_of(stage));
    migration_.drop(table_of(stage) + 1);
    // The remaining stages' states then say which rows are late.
    if (stage["timed"].as_bool() && !job_->max_delay && !job_->max_ahead &&
        !job_->reject_duplicates && !job_->ttl) {
      migration_.drop(kKeyTimesTable);
    }
  }

  [[nodiscard]] bool is_empty(const Value& stage) const {
    return !migration_.has_entries(table_of(stage)) && migration_.waiting(table_of(stage) + 1) == 0;
  }

  void remove(const std::string& name) {
    if (!has(change_->reset, name) && !is_empty(before_["stages"][name])) {
      refusals_.push_back(
          fmt::format("Stage {} is gone. To drop its states, add {}. An export can rename it.",
                      quote(name), reset_flag(name)));
    }
    drop(name);
  }

  std::uint32_t new_table() { return std::exchange(next_table_, next_table_ + 2); }

  /// States that are stored otherwise get a new table, so that a table's history has one schema.
  std::uint32_t place(const Stage& stage) {
    Value old = before_["stages"][stage.name];
    const Value& now = made_.job["stages"][stage.name];
    if (old.is_null()) return new_table();
    old.set("operator", stage.op.signature().with_raised_limits(old["operator"]));
    const StateCompatibility compatibility = judge(stage, old, now);
    const bool is_same = compatibility.verdict == StateCompatibility::Verdict::Freely &&
                         old.without({"table"}) == now.without({"table"});
    const bool was_reset = is_same && has(before_["reset"].as_strings(), stage.name);
    const bool resets = has(change_->reset, stage.name);
    if (resets && was_reset) {
      made_.notices.push_back(fmt::format(
          "stage {} was reset by the last run, and is not reset again. To empty it, use DELETE",
          quote(stage.name)));
    }
    if (is_same && (!resets || was_reset)) return table_of(old);
    if (resets || is_empty(old)) {
      drop(stage.name);
      return new_table();
    }
    if (!is_map(old)) need_drain(table_of(old) + 1, "in stage " + quote(stage.name));
    if (!accepts(stage.name, compatibility)) return table_of(old);
    const bool moves = compatibility.convert || old["derived"] != now["derived"];
    const std::uint32_t table = moves ? new_table() : table_of(old);
    migration_.keep(stage, table_of(old), table, compatibility.convert);
    return table;
  }

  [[nodiscard]] StateCompatibility judge(const Stage& stage, const Value& old,
                                         const Value& now) const {
    using enum StateCompatibility::Verdict;
    if (has_changed("key")) return {Never, "its states are of another key"};
    const bool has_timers = stage.op.signature().has_timers;
    if (has_other_time() && (old["timed"].as_bool() || has_timers)) {
      return {Never, "its states are of another time column"};
    }
    if (is_map(old) && !has_timers && migration_.has_timers() &&
        migration_.waiting(table_of(old) + 1) > 0) {
      return {Never, "it has timers set, and no handler for them"};
    }
    return check_compatibility(old, now, stage.op);
  }

  bool accepts(const std::string& name, const StateCompatibility& compatibility) {
    if (compatibility.verdict == StateCompatibility::Verdict::Never) {
      refusals_.push_back(fmt::format("Stage {} cannot keep its states: {}. To drop them, add {}.",
                                      quote(name), compatibility.reason, reset_flag(name)));
      return false;
    }
    if (compatibility.verdict == StateCompatibility::Verdict::OnRequest && !change_->evolve) {
      const std::string loss =
          compatibility.lost.empty()
              ? ""
              : fmt::format(" without {}", fmt::join(compatibility.lost, ", "));
      refusals_.push_back(
          fmt::format("Stage {} has changed. To keep its states{}, add --evolve; to drop them, {}.",
                      quote(name), loss, reset_flag(name)));
      return false;
    }
    if (!compatibility.lost.empty()) {
      made_.notices.push_back(fmt::format("the states of stage {} have lost {}", quote(name),
                                          fmt::join(compatibility.lost, ", ")));
    }
    return true;
  }

  /// A held row has passed the stages before its own, and is yet to pass those after it.
  void judge_held_rows() {
    std::map<std::string, std::size_t> places;
    for (const std::string& name : stages_of(made_.job)) places.emplace(name, places.size());
    // The stages that both jobs have, in the old order, each with its new place.
    std::vector<std::pair<std::size_t, const Member*>> kept;
    for (const Member& stage : before_["stages"].as_object()) {
      const auto found = places.find(stage.name);
      if (found != places.end()) kept.emplace_back(found->second, &stage);
    }
    if (std::ranges::is_sorted(kept)) return;
    for (auto at = kept.begin(); at != kept.end(); ++at) {
      const auto& [name, stage] = *at->second;
      const auto is_earlier = [&](const auto& other) { return other.first < at->first; };
      if (is_map(stage) || has(reset_, name) ||
          (std::all_of(kept.begin(), at, is_earlier) && std::none_of(at, kept.end(), is_earlier))) {
        continue;
      }
      need_drain(table_of(stage) + 1,
                 fmt::format("in stage {}, which another stage has moved past", quote(name)));
    }
  }

  const Job* job_;
  const JobChange* change_;
  Value before_;
  JobUpgrade made_;
  std::uint32_t next_table_;
  Migration migration_;
  Names reset_;
  Names refusals_;
};

void check_reset(const JobChange& change, const Job& job, const Value& before) {
  if (change.reset.empty()) return;
  Names known = before.is_null() ? Names{} : stages_of(before);
  for (const Stage& stage : job.stages) {
    if (!has(known, stage.name)) known.push_back(stage.name);
  }
  for (const std::string& name : change.reset) {
    if (has(known, name) || has(before["reset"].as_strings(), name)) continue;
    throw UsageError("reset: " + unknown_name("stage", name, known));
  }
}

}  // namespace

JobUpgrade plan_upgrade(Store* store, const Job& job, const JobChange& change) {
  if (job.memory_limit && store == nullptr) {
    throw UsageError("memory_limit needs a store to keep the cold keys in: give --state (store=)");
  }
  std::unique_ptr<Snapshot> stored = store != nullptr ? store->snapshot() : nullptr;
  const Value before = stored ? read_meta(*stored, kJobEntry) : Value{};
  check_reset(change, job, before);
  JobUpgrade made;
  if (before.is_null()) {
    made = fresh_start(job);
    if (!change.reset.empty()) made.job.set("reset", Value::strings(change.reset));
  } else {
    Successor successor{*stored, before, job, change};
    made = successor.decide(store->name());
  }
  stored.reset();
  if (store == nullptr) return made;
  Operators operators;
  for (std::size_t i = 0; i < job.stages.size(); ++i) {
    operators.emplace(made.tables[i], job.stages[i].op);
  }
  store->prepare(retention_of(made.job), operators);
  return made;
}

}  // namespace stillwell::detail
