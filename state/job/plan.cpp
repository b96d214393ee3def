#include "state/job/plan.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>

#include <fmt/format.h>

#include "state/kinds/window_states.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/state/frame.hpp"

namespace stillwell::detail {
namespace {

template <class Item>
std::vector<std::string> names_of(const std::vector<Item>& items) {
  std::vector<std::string> names;
  std::ranges::transform(items, std::back_inserter(names), &Item::name);
  return names;
}

std::size_t index_of(std::span<const std::string> names, const std::string& name) {
  return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
}

/// A lookup only reads, so its key divides nothing.
bool has_own_states(const Stage& stage) {
  return stage.by && stage.op.signature().emit_mode != EmitMode::Lookup;
}

}  // namespace

void Plan::plan_key_changes(const Job& job) {
  bool needs_key = false;
  for (StagePlan& planned : stages | std::views::reverse) {
    const Signature& signature = planned.stage.op.signature();
    const EmitMode mode = signature.emit_mode;
    const bool is_stateless = mode == EmitMode::Row && signature.schema == Value::object({});
    needs_key |= !planned.stage.by && !is_stateless;
    planned.restores_key = needs_key && has_own_states(planned.stage) && mode != EmitMode::Row;
    is_row_at_a_time |= planned.restores_key && job.ttl;
  }
}

void Plan::classify(const Job& job) {
  whole_rows = reorders = job.max_delay || job.max_ahead;
  needs_order = job.max_delay.has_value();
  bool checks_stage_order = false;
  bool is_held_earlier = false;
  for (const StagePlan& planned : stages) {
    const Signature& signature = planned.stage.op.signature();
    const EmitMode mode = signature.emit_mode;
    const bool is_own = has_own_states(planned.stage);
    const bool is_map = mode == EmitMode::Map;
    has_maps |= is_map;
    has_timers |= signature.has_timers;
    has_other_keys |= is_own;
    needs_order |= signature.needs_time && !is_own;
    checks_stage_order |= planned.checks_order;
    whole_rows |= mode == EmitMode::LookAhead || mode == EmitMode::Silence ||
                  (mode == EmitMode::Row && signature.has_timers) ||
                  (is_map && (signature.has_timers || is_own || planned.operands.empty()));
    is_row_at_a_time |= signature.has_timers && is_held_earlier;
    is_held_earlier |= mode == EmitMode::LookAhead ||
                       (mode == EmitMode::Window && window_of(planned.stage.op).waits_for_rows()) ||
                       (is_own && signature.has_timers);
  }
  has_deadlines = has_timers || (has_other_keys && (job.max_delay || job.ttl));
  follows_clock = has_deadlines || job.ttl;

  tracks_key_times = reorders || job.reject_duplicates || job.ttl || job.idle_timeout;
  // A map may clear its state to free a key, but stored key times would keep the key forever.
  resolves_repeated_times =
      time_parser.has_repeated_times() && (tracks_key_times || needs_order || !has_maps);
  const bool checks_order = needs_order || resolves_repeated_times || checks_stage_order;
  only_checks_order = checks_order && !tracks_key_times;
  tracks_key_times |= checks_order;
  stages_can_fail = has_maps || checks_stage_order;
  can_fail = stages_can_fail || reorders || job.reject_duplicates || checks_order;
}

Job Plan::resolved(Job job) const {
  std::ranges::transform(stages, job.stages.begin(), &StagePlan::stage);
  return job;
}

bool Plan::reads_input_from(std::size_t stage) const {
  return filters_read_input ||
         std::ranges::any_of(std::span{stages}.subspan(stage), &StagePlan::reads_input);
}

std::span<const OutputColumn> Plan::outputs_after(std::size_t passed) const {
  if (passed == stages.size()) return outputs;
  return std::span{all_outputs}
      .first(stages[passed].first_output)
      .subspan(stages[passed].first_visible);
}

// The rows and the late labels of a model may come as separate inputs: one without the target, and
// one with only the id and the target, besides the key and the time.
bool Plan::may_lack(const Read& read, std::span<const std::string> columns) const {
  const auto has = [&](const std::string& name) {
    return index_of(columns, name) < columns.size();
  };
  // A column such as is_fraud for the target fraud is more likely a slip than no target.
  const auto is_misspelling = [&](const std::string& column) {
    const bool is_unread = std::ranges::count(reads, column, &Read::name) == 0;
    return is_unread && read.name.size() >= 4 &&
           (column.find(read.name) != std::string::npos || nearest(read.name, {&column, 1}));
  };
  return std::ranges::any_of(stages, [&](const StagePlan& planned) {
    const Signature& signature = planned.stage.op.signature();
    if (!planned.takes_late_labels()) return false;
    const std::string& target = planned.stage.target;
    const auto is_of_labels = [&](const Read& it) {
      const auto i = static_cast<std::size_t>(&it - reads.data());
      return it.name == target || it.name == signature.parameter_inputs.back() || i == time ||
             i == time_of_day || std::ranges::count(key, i) > 0 ||
             std::ranges::count(planned.timer_reads, i) > 0;
    };
    if (read.name == target) return std::ranges::none_of(columns, is_misspelling);
    if (is_of_labels(read)) return false;
    return has(target) && std::ranges::all_of(reads, [&](const Read& it) {
             return is_of_labels(it) || !has(it.name);
           });
  });
}

std::vector<std::size_t> Plan::locate(std::span<const std::string> columns) const {
  for (const OutputColumn& output : all_outputs) {
    if (index_of(columns, output.name) < columns.size()) {
      throw UsageError(fmt::format("the input already has a column {}; give the stage another name",
                                   quote(output.name)));
    }
  }
  std::vector<std::size_t> places;
  for (const Read& wanted : reads) {
    const auto count = std::ranges::count(columns, wanted.name);
    if (count > 1) {
      throw UsageError(fmt::format("{}: the input has {} columns named {}", wanted.reader, count,
                                   quote(wanted.name)));
    }
    if (count == 0 && may_lack(wanted, columns)) {
      places.push_back(kAbsent);
      continue;
    }
    if (count == 0) {
      std::vector<std::string> known = names_of(all_outputs);
      if (index_of(known, wanted.name) < known.size()) {
        throw UsageError(
            wanted.locate(fmt::format("{}: column {} is read before the stage that adds it",
                                      wanted.reader, quote(wanted.name))));
      }
      known.resize(wanted.earlier_outputs);
      known.insert(known.begin(), columns.begin(), columns.end());
      std::erase_if(known, is_private);
      const bool has_unnamed = !columns.empty() && columns.front().empty();
      throw UsageError(wanted.locate(
          wanted.reader + ": " + unknown_name("column", wanted.name, known) +
          (has_unnamed ? "\nIn a file, a first column with no name can be called index" : "")));
    }
    places.push_back(index_of(columns, wanted.name));
  }
  return places;
}

ReadContext Plan::read_context() const {
  ReadContext context = ReadContext::reading(read_names());
  context.adds = names_of(all_outputs);
  context.follows_clock = follows_clock || has_other_keys;
  context.whole_rows = whole_rows;
  context.time = time ? reads[*time].name : "";
  context.time_of_day = time_of_day ? reads[*time_of_day].name : "";
  context.passes = passed;
  context.needs_cells = time || !key.empty();
  context.time_parser = &time_parser;
  for (const std::size_t i : key) context.key.push_back(reads[i].name);
  for (std::size_t i = 0; i < reads.size() - passed.size(); ++i) {
    if (i == time || i == time_of_day || std::ranges::count(key, i) > 0) continue;
    context.values.push_back(reads[i].name);
    if (reads[i].number_column || reads[i].value_column) context.numbers.push_back(reads[i].name);
  }
  return context;
}

std::vector<std::string> Plan::read_names() const { return names_of(reads); }
std::vector<std::string> Plan::output_names() const { return names_of(outputs); }

void check_single_key(const Job& job, std::string_view who) {
  for (const Stage& stage : job.stages) {
    if (!has_own_states(stage) || stage.by == job.key) continue;
    throw UsageError(
        fmt::format("stage {} has a key of its own. {} divides the rows by the job's key, so no "
                    "part of the job "
                    "would see all the rows of that other key. Run the stage in a job of its own",
                    quote(stage.name), who));
  }
}

}  // namespace stillwell::detail
