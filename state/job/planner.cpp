// Builds a job's plan.

#include <algorithm>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "state/job/plan.hpp"
#include "state/kinds/lookup_rows.hpp"
#include "state/kinds/text_values.hpp"
#include "state/kinds/window_states.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// Follows the columns through a job's stages, and binds each name to a batch column.
class Planner {
  using Names = std::vector<std::string>;
  using Indices = std::vector<std::size_t>;

 public:
  Planner(const Job& job, Plan& plan) : job_(&job), plan_(&plan), key_(job.key) {}

  void run() {
    reader_ = "key";
    for (const std::string& column : job_->key) plan_->key.push_back(read({column}));
    reader_ = "time";
    if (!job_->time.empty()) plan_->time = read({job_->time});
    if (!job_->time_of_day.empty()) plan_->time_of_day = read({job_->time_of_day});
    for (const Stage& stage : job_->stages) plan_->stages.push_back(plan_stage(stage));
    plan_filters();
    plan_->outputs.assign(plan_->all_outputs.begin() + static_cast<std::ptrdiff_t>(first_visible_),
                          plan_->all_outputs.end());
    for (const OutputColumn& output : plan_->outputs) {
      plan_->output_sources.push_back(visible_.at(output.name).sources);
    }
    plan_->row_columns = row_columns_;
    place_outputs();
  }

 private:
  /// The outputs' batch columns follow the inputs', whose number is known only at the end. Until
  /// then they are numbered from here.
  static constexpr std::size_t kFirstOutput = std::size_t{1} << 32;

  struct Visible {
    /// Its index in `Plan::all_outputs`.
    std::size_t output;
    /// For a column that passes values on: the reads that those come from.
    Indices sources;
  };

  [[noreturn]] void refuse(const std::string& reason) const {
    throw UsageError(reader_ + ": " + reason);
  }

  std::size_t read(const NamedInput& column) {
    if (row_columns_ && std::ranges::count(*row_columns_, column.name) == 0) {
      Names known = *row_columns_;
      for (const OutputColumn& output : std::span{plan_->all_outputs}.subspan(first_visible_)) {
        known.push_back(output.name);
      }
      refuse(column.locate("after a window, a row has only its key, its time and the outputs: " +
                           unknown_name("column", column.name, known)));
    }
    const auto [place, is_new] = read_indices_.try_emplace(column.name, plan_->reads.size());
    if (is_new) plan_->reads.emplace_back(column, reader_, plan_->all_outputs.size());
    return place->second;
  }

  std::size_t input_column(std::optional<std::size_t>& column) {
    if (!column) column = plan_->input_columns++;
    return *column;
  }

  /// Makes a text in these reads a bad row when it arrives, and not a missing number later on.
  void require_numbers(const Indices& sources) {
    for (const std::size_t source : sources) input_column(plan_->reads[source].number_column);
  }

  [[nodiscard]] ColumnRole role_of(const NamedInput& column) const {
    const auto found = visible_.find(column.name);
    if (found == visible_.end()) {
      return column.name == job_->time ? ColumnRole::EventTime : ColumnRole::Unknown;
    }
    const OutputColumn& output = plan_->all_outputs[found->second.output];
    if (output.type == OutputType::Text) return ColumnRole::Text;
    if (output.type == OutputType::Time) return ColumnRole::Time;
    return output.passes_values ? ColumnRole::Unknown : ColumnRole::Number;
  }

  [[nodiscard]] std::vector<ColumnRole> roles_of(std::span<const NamedInput> columns) const {
    std::vector<ColumnRole> roles;
    for (const NamedInput& column : columns) roles.push_back(role_of(column));
    return roles;
  }

  static bool may_pass_on(InputKind kind) {
    return kind == InputKind::Value || kind == InputKind::Label;
  }

  /// Returns the batch column. Adds the reads whose values it may have to `sources_`.
  std::size_t bind(const NamedInput& column, InputKind kind) {
    const auto found = visible_.find(column.name);
    return found != visible_.end() ? bind_output(column, kind, found->second)
                                   : bind_input(column, kind);
  }

  std::size_t bind_input(const NamedInput& column, InputKind kind) {
    const std::size_t index = read(column);
    if (kind == InputKind::Time && index == plan_->time) return Plan::kEventTime;
    reads_input_ = true;
    Plan::Read& from = plan_->reads[index];
    if (kind == InputKind::Scalar || kind == InputKind::Time) return input_column(from.cell_column);
    if (!may_pass_on(kind)) return input_column(from.number_column);
    sources_.push_back(index);
    return input_column(kind == InputKind::Value ? from.value_column : from.label_column);
  }

  std::size_t bind_output(const NamedInput& column, InputKind kind, const Visible& visible) {
    const OutputType type = plan_->all_outputs[visible.output].type;
    if (may_pass_on(kind)) {
      sources_.insert(sources_.end(), visible.sources.begin(), visible.sources.end());
    } else if (kind != InputKind::Scalar && kind != InputKind::Time) {
      if (type >= OutputType::Time) {
        refuse(column.locate(
            fmt::format("column {} holds {}, not numbers", quote(column.name), type_name(type))));
      }
      require_numbers(visible.sources);
    }
    outputs_read_.push_back(visible.output);
    return kFirstOutput + visible.output - first_visible_;
  }

  /// Runs `make`, and prefixes its errors with the reader.
  template <class Make>
  auto checked(const std::string& label, const Make& make) const try {
    return make();
  } catch (const UsageError& error) {
    refuse(label + error.what());
  }

  std::optional<Plan::Condition> bind_condition(const std::string& text, const std::string& label) {
    if (text.empty()) return std::nullopt;
    Plan::Condition condition{checked(label,
                                      [&] {
                                        const Expression parsed{text};
                                        return parsed.specialised(roles_of(parsed.inputs()));
                                      }),
                              {}};
    const Expression& expression = condition.expression;
    if (expression.output().type > OutputType::Flag) {
      refuse(fmt::format("{}{} is not a condition", label, quote(text)));
    }
    const std::vector<InputKind> kinds = expression.kinds();
    sources_.clear();
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      condition.operands.push_back(bind(expression.inputs()[i], kinds[i]));
    }
    if (expression.output().passes_values) require_numbers(sources_);
    return condition;
  }

  /// Leaves the reads whose values the operator may pass on in `sources_`.
  Plan::Call bind_call(const Stage& stage) {
    Plan::Call call{stage};
    call.when = bind_condition(stage.when, "when: ");
    std::vector<NamedInput> columns = stage.bound_inputs();
    const Signature& given = stage.op.signature();
    if (given.specialise) {
      call.stage.op = checked("", [&] { return given.specialise(roles_of(columns)); });
    } else if (given.text_use != TextUse::None && given.input_kinds.empty() && !columns.empty()) {
      call.stage.op = with_texts(stage.op, role_of(columns.front()));
    }
    if (!stage.target.empty()) columns.push_back({stage.target});
    const Signature& signature = call.stage.op.signature();
    // A chain passes only numbers from step to step.
    const bool is_chain = signature.name() == "chain";
    sources_.clear();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      InputKind kind = signature.input_kinds.empty() ? signature.input : signature.input_kinds[i];
      if (signature.reads_labels) kind = InputKind::Label;
      if (kind != InputKind::Cells) {
        call.operands.push_back(bind(columns[i], kind));
      } else if (!visible_.contains(columns[i].name)) {
        read(columns[i]);
      }
    }
    if (is_chain && !signature.reads_labels) require_numbers(sources_);
    return call;
  }

  Plan::StagePlan plan_stage(const Stage& stage) {
    reader_ = "stage " + quote(stage.name);
    reads_input_ = false;
    outputs_read_.clear();
    Plan::StagePlan planned{bind_call(stage)};
    std::vector<Indices> sources(planned.stage.op.signature().outputs.size(), sources_);
    planned.first_visible = first_visible_;
    planned.first_output = plan_->all_outputs.size();
    planned.row_columns = row_columns_;

    const Names key = stage.by.value_or(key_);
    planned.stage.by = is_rekeyed_ || key != job_->key ? std::optional{key} : std::nullopt;
    const EmitMode mode = stage.op.signature().emit_mode;
    if (!is_rekeyed_ && (mode != EmitMode::Window || !planned.stage.by)) {
      planned.timer_reads = plan_->key;
    }
    for (const std::string& column : planned.stage.by.value_or(Names{})) {
      planned.by.push_back(bind({column}, InputKind::Scalar));
      if (!visible_.contains(column)) planned.timer_reads.push_back(read({column}));
    }
    planned.checks_order =
        planned.stage.by && mode <= EmitMode::LookAhead && stage.op.signature().needs_time;
    if (mode == EmitMode::Lookup) {
      planned.stage.op = checked("lookup: ", [&] { return index_lookup(stage.op, key); });
    }
    if (mode == EmitMode::Window) sources = plan_window(planned, key);
    skip_alarms(planned);
    planned.reads_input = reads_input_;
    if (mode == EmitMode::Window) replace_rows(planned, key);
    add_outputs(planned.stage, sources);
    return planned;
  }

  /// Returns the sources of each of the window's outputs.
  std::vector<Indices> plan_window(Plan::StagePlan& planned, const Names& key) {
    WindowDefinition window = window_of(planned.stage.op);
    window.carried.clear();
    std::vector<Indices> sources;
    for (std::size_t i = 0; i < planned.by.size(); ++i) {
      if (key[i] == job_->time) refuse("by: a window cannot be keyed by the time column");
      const auto found = visible_.find(key[i]);
      if (found == visible_.end()) continue;
      window.carried.push_back(plan_->all_outputs[found->second.output]);
      planned.carried.push_back(planned.by[i]);
      sources.push_back(found->second.sources);
    }
    sources.resize(sources.size() + 3);  // For start, end and late.
    planned.during = bind_condition(window.during, "during: ");
    const std::string own = reader_;
    for (Stage& aggregate : window.aggregate) {
      reader_ = own + ", aggregate " + quote(aggregate.name);
      aggregate = planned.aggregates.emplace_back(bind_call(aggregate)).stage;
      sources.resize(sources.size() + aggregate.op.signature().outputs.size(), sources_);
      planned.checks_order |=
          planned.stage.by && (aggregate.op.signature().needs_time || split_of(aggregate));
    }
    reader_ = own;
    planned.stage.op = make_window(std::move(window));
    return sources;
  }

  /// A silence's added rows are no sign of life, and are not counted, unless a stage asks for them
  /// by reading one of that silence's outputs.
  void skip_alarms(Plan::StagePlan& planned) const {
    const Signature& signature = planned.stage.op.signature();
    if (signature.emit_mode != EmitMode::Window && signature.emit_mode != EmitMode::Silence &&
        (signature.text_use != TextUse::Counts || !planned.operands.empty())) {
      return;
    }
    for (const std::size_t alarm : alarms_) {
      const auto is_its_output = [&](std::size_t output) { return output - alarm < 3; };
      if (std::ranges::any_of(outputs_read_, is_its_output)) continue;
      planned.alarms.push_back(kFirstOutput + alarm - first_visible_);
    }
  }

  void replace_rows(const Plan::StagePlan& window, const Names& key) {
    Names kept = key;
    std::erase_if(kept, [&](const std::string& column) { return visible_.contains(column); });
    if (std::ranges::count(kept, job_->time) == 0) kept.push_back(job_->time);
    row_columns_ = kept;
    key_ = key;
    is_rekeyed_ = window.stage.by.has_value();
    first_visible_ = plan_->all_outputs.size();
    visible_.clear();
    alarms_.clear();
  }

  void add_outputs(const Stage& stage, std::vector<Indices> sources) {
    if (stage.op.signature().emit_mode == EmitMode::Silence) {
      alarms_.push_back(plan_->all_outputs.size());
    }
    const std::vector<OutputColumn> outputs = stage.outputs();
    sources.resize(outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      visible_[outputs[i].name] = {plan_->all_outputs.size(),
                                   outputs[i].passes_values ? sources[i] : Indices{}};
      plan_->all_outputs.push_back(outputs[i]);
    }
  }

  void plan_filters() {
    reads_input_ = false;
    reader_ = "where";
    plan_->where = bind_condition(job_->where, "");
    for (const Destination& destination : job_->destinations) {
      reader_ = fmt::format("output {}, where", plan_->routes.size() + 1);
      plan_->routes.push_back({bind_condition(destination.where, ""),
                               destination.columns.empty() ? job_->columns : destination.columns});
    }
    plan_->filters_read_input = reads_input_;

    const std::size_t needed = plan_->reads.size();
    const auto pass = [&](const Names& columns) {
      for (const std::string& column : columns) {
        if (!visible_.contains(column)) read({column});
      }
    };
    reader_ = "columns";
    pass(job_->columns);
    for (std::size_t i = 0; i < plan_->routes.size(); ++i) {
      reader_ = fmt::format("output {}, columns", i + 1);
      pass(plan_->routes[i].chosen);
    }
    for (const Plan::Read& only_copied : std::span{plan_->reads}.subspan(needed)) {
      plan_->passed.push_back(only_copied.name);
    }
  }

  void place_outputs() {
    const auto place = [&](Indices& columns) {
      for (std::size_t& column : columns) {
        if (column < kFirstOutput || column == Plan::kEventTime) continue;
        column = column - kFirstOutput + plan_->input_columns;
      }
    };
    const auto place_condition = [&](std::optional<Plan::Condition>& condition) {
      if (condition) place(condition->operands);
    };
    for (Plan::StagePlan& planned : plan_->stages) {
      for (Indices* columns : {&planned.operands, &planned.by, &planned.alarms, &planned.carried}) {
        place(*columns);
      }
      place_condition(planned.when);
      place_condition(planned.during);
      for (Plan::Call& aggregate : planned.aggregates) {
        place(aggregate.operands);
        place_condition(aggregate.when);
      }
    }
    place_condition(plan_->where);
    for (Plan::Route& route : plan_->routes) place_condition(route.where);
  }

  const Job* job_;
  Plan* plan_;
  std::unordered_map<std::string, std::size_t> read_indices_;

  // The rows as they reach the stage that is being planned.
  Names key_;
  bool is_rekeyed_ = false;
  std::optional<Names> row_columns_;
  std::size_t first_visible_ = 0;
  std::unordered_map<std::string, Visible> visible_;
  /// The `alarm` of each visible silence, as an index in `Plan::all_outputs`.
  Indices alarms_;

  // The stage or setting that is being planned, and what it has read so far.
  std::string reader_;
  bool reads_input_ = false;
  Indices outputs_read_;
  Indices sources_;
};

}  // namespace

Plan::Plan(const Job& job)
    : time_parser(job.time_format, job.timezone, job.ambiguous_time), chosen(job.columns) {
  job.check();
  Planner{job, *this}.run();
  classify(job);
  plan_key_changes(job);
}

}  // namespace stillwell::detail
