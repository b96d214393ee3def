#include "state/job/plan.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_set>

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

std::optional<Expression> parse_where(const std::string& text) try {
  return text.empty() ? std::nullopt : std::optional{Expression{text}};
} catch (const UsageError& error) {
  throw UsageError(std::string{"where: "} + error.what());
}

}  // namespace

/// A column that a stage or the filter reads. A `Cells` operand needs no batch column.
struct Plan::Operand {
  NamedInput column;
  InputKind kind;
  std::string reader;
};

Plan::Plan(const Job& job)
    : time_parser(job.time_format, job.timezone, job.ambiguous_time),
      where(parse_where(job.where)),
      chosen(job.columns),
      reorders(job.max_delay || job.max_ahead),
      tracks_key_times(reorders || job.reject_duplicates || job.ttl || job.idle_timeout),
      whole_rows(reorders),
      can_fail(reorders || job.reject_duplicates) {
  job.check();
  for (const std::string& column : job.key) key.push_back(read({column}, "key"));
  if (!job.time.empty()) time = read({job.time}, "time");
  if (!job.time_of_day.empty()) time_of_day = read({job.time_of_day}, "time");
  read_inputs(job);

  for (const Stage& stage : job.stages) {
    const Signature& signature = stage.op.signature();
    StagePlan stage_plan{.first_column = columns.size()};
    for (const Operand& operand : operands_of(stage)) bind(stage_plan, operand);
    for (const OutputColumn& output : stage.outputs()) {
      output_indices_.emplace(output.name, outputs.size());
      outputs.push_back(output);
      columns.push_back(output.type);
    }
    const bool is_map = signature.emit_mode == EmitMode::Map;
    can_fail |= is_map;
    has_maps |= is_map;
    needs_order |= signature.needs_time;
    whole_rows |= signature.emit_mode == EmitMode::LookAhead || signature.has_timers ||
                  (is_map && stage_plan.operands.empty());
    stages.push_back(std::move(stage_plan));
  }
  for (const Operand& operand : filter_operands()) bind(filter, operand);

  needs_order |= job.max_delay.has_value();
  // A map may clear its state to free a key, but stored key times would keep the key forever.
  resolves_repeated_times =
      time_parser.has_repeated_times() && (tracks_key_times || needs_order || !has_maps);
  const bool checks_order = needs_order || resolves_repeated_times;
  only_checks_order = checks_order && !tracks_key_times;
  tracks_key_times |= checks_order;
  can_fail |= checks_order;
}

std::vector<Plan::Operand> Plan::operands_of(const Stage& stage) {
  std::vector<NamedInput> columns = stage.bound_inputs();
  if (!stage.target.empty()) columns.push_back({stage.target});
  std::vector<Operand> operands;
  operands.reserve(columns.size());
  for (const NamedInput& column : columns) {
    operands.emplace_back(column, stage.op.signature().input, "stage " + quote(stage.name));
  }
  return operands;
}

std::vector<Plan::Operand> Plan::filter_operands() const {
  std::vector<Operand> operands;
  if (!where) return operands;
  for (const Expression::Term& term : where->terms()) {
    operands.emplace_back(term.column, term.text ? InputKind::Scalar : InputKind::Number, "where");
  }
  return operands;
}

/// Finds the input columns that the job needs, and assigns batch columns to them.
void Plan::read_inputs(const Job& job) {
  std::unordered_set<std::string> added;
  const auto add = [&](const Operand& operand) {
    if (added.contains(operand.column.name)) return;
    Read& from = reads[read(operand.column, operand.reader, added.size())];
    auto& column_index =
        operand.kind == InputKind::Scalar ? from.scalar_column : from.number_column;
    if (column_index || operand.kind == InputKind::Cells) return;
    column_index = columns.size();
    columns.push_back(OutputType::Number);
    if (operand.kind == InputKind::Scalar) columns.push_back(OutputType::Text);
  };
  for (const Stage& stage : job.stages) {
    std::ranges::for_each(operands_of(stage), add);
    for (const OutputColumn& output : stage.outputs()) added.insert(output.name);
  }
  std::ranges::for_each(filter_operands(), add);
  const std::size_t needed = reads.size();
  for (const std::string& column : chosen) add({{column}, InputKind::Cells, "columns"});
  for (const Read& read : std::span{reads}.subspan(needed)) passed.push_back(read.name);
  input_columns = columns.size();
}

/// Adds an operand's batch column to a stage. `outputs` must hold only earlier stages' outputs.
void Plan::bind(StagePlan& stage_plan, const Operand& operand) const {
  const auto& [column, kind, reader] = operand;
  if (kind == InputKind::Cells) return;
  const auto found = output_indices_.find(column.name);
  if (found == output_indices_.end()) {
    const Read& from = reads[read_indices_.at(column.name)];
    stage_plan.operands.push_back(
        (kind == InputKind::Scalar ? from.scalar_column : from.number_column).value_or(0));
    stage_plan.reads_input = true;
  } else if (outputs[found->second].type < OutputType::Time || kind == InputKind::Scalar) {
    stage_plan.operands.push_back(input_columns + found->second);
  } else {
    throw UsageError(
        column.locate(fmt::format("{}: column {} holds {}, not numbers", reader, quote(column.name),
                                  type_name(outputs[found->second].type))));
  }
}

bool Plan::reads_input_from(std::size_t stage) const {
  return filter.reads_input ||
         std::ranges::any_of(std::span{stages}.subspan(stage), &StagePlan::reads_input);
}

std::size_t Plan::read(const NamedInput& column, std::string reader, std::size_t earlier_outputs) {
  const auto [place, is_new] = read_indices_.try_emplace(column.name, reads.size());
  if (is_new) reads.emplace_back(column, std::move(reader), earlier_outputs);
  return place->second;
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
  context.adds = output_names();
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
    if (reads[i].number_column) context.numbers.push_back(reads[i].name);
  }
  return context;
}

std::vector<std::string> Plan::read_names() const { return names_of(reads); }
std::vector<std::string> Plan::output_names() const { return names_of(outputs); }

}  // namespace stillwell::detail
