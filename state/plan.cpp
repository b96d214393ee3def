#include "state/plan.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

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

/// The columns that a stage takes in lanes.
std::vector<std::string> operands_of(const Stage& stage) {
  if (stage.op.signature().input == InputKind::Cells) return {};
  std::vector<std::string> columns = stage.inputs;
  if (!stage.target.empty()) columns.push_back(stage.target);
  return columns;
}

}  // namespace

Plan::Plan(const Job& job)
    : reorders(job.max_delay || job.max_ahead),
      watches_keys(reorders || job.reject_duplicates || job.ttl || job.idle_timeout),
      whole_rows(reorders),
      can_fail(reorders || job.reject_duplicates) {
  job.check();
  for (const std::string& column : job.key) key.push_back(read(column, "key"));
  if (!job.time.empty()) time = read(job.time, "time");
  read_inputs(job);

  for (const Stage& stage : job.stages) {
    const Signature& signature = stage.op.signature();
    Step step{.first_lane = lanes.size()};
    for (const std::string& column : operands_of(stage)) {
      const std::size_t added = index_of(output_names(), column);
      if (added == outputs.size()) {
        const Read& from = reads[index_of(read_names(), column)];
        const auto lane =
            signature.input == InputKind::Scalar ? from.scalar_lane : from.number_lane;
        step.operands.push_back(lane.value_or(0));
        step.reads_input = true;
      } else if (outputs[added].type < OutputType::Time || signature.input == InputKind::Scalar) {
        step.operands.push_back(read_lanes + added);
      } else {
        throw UsageError(fmt::format("stage {}: column {} holds {}, not numbers", quote(stage.name),
                                     quote(column), type_name(outputs[added].type)));
      }
    }
    for (const OutputColumn& output : stage.outputs()) {
      outputs.push_back(output);
      lanes.push_back(output.type);
    }
    steps.push_back(std::move(step));
    const bool is_map = signature.pace == Pace::Map;
    can_fail |= is_map;
    has_maps |= is_map;
    whole_rows |= signature.pace == Pace::LookAhead || signature.has_timers ||
                  (is_map && operands_of(stage).empty());
  }
}

/// Gives a lane to each input column that a stage takes.
void Plan::read_inputs(const Job& job) {
  std::vector<std::string> added;
  for (const Stage& stage : job.stages) {
    const InputKind kind = stage.op.signature().input;
    for (const std::string& column : kind == InputKind::Cells ? stage.inputs : operands_of(stage)) {
      if (index_of(added, column) < added.size()) continue;
      Read& from = reads[read(column, "stage " + quote(stage.name))];
      auto& lane = kind == InputKind::Scalar ? from.scalar_lane : from.number_lane;
      if (lane || kind == InputKind::Cells) continue;
      lane = lanes.size();
      lanes.push_back(OutputType::Number);
      if (kind == InputKind::Scalar) lanes.push_back(OutputType::Text);
    }
    for (const OutputColumn& output : stage.outputs()) added.push_back(output.name);
  }
  read_lanes = lanes.size();
}

bool Plan::reads_input_from(std::size_t stage) const {
  return std::ranges::any_of(std::span{steps}.subspan(stage), &Step::reads_input);
}

std::size_t Plan::read(const std::string& name, std::string reader) {
  const std::size_t index = index_of(read_names(), name);
  if (index == reads.size()) reads.push_back({name, std::move(reader)});
  return index;
}

std::vector<std::size_t> Plan::locate(std::span<const std::string> columns) const {
  for (const OutputColumn& output : outputs) {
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
    if (count == 0) {
      std::vector<std::string> known = output_names();
      if (index_of(known, wanted.name) < known.size()) {
        throw UsageError(fmt::format("{}: column {} is read before the stage that adds it",
                                     wanted.reader, quote(wanted.name)));
      }
      known.insert(known.begin(), columns.begin(), columns.end());
      std::erase_if(known, is_private);
      throw UsageError(wanted.reader + ": " + unknown_name("column", wanted.name, known));
    }
    places.push_back(index_of(columns, wanted.name));
  }
  return places;
}

std::vector<std::string> Plan::read_names() const { return names_of(reads); }
std::vector<std::string> Plan::output_names() const { return names_of(outputs); }

}  // namespace stillwell::detail
