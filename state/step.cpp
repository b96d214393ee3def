#include "state/step.hpp"

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// An operator that answers each row at once. The rows stay as they are, and gain lanes.
class RowStep final : public Step {
 public:
  RowStep(const Context& context, std::size_t index, const Step* first)
      : Step(context, index, first) {
    for (const OutputColumn& output : stage_->outputs()) outputs_.emplace_back(output.type);
  }

  void run(Flow& flow, const Closing* /*closing*/) override {
    cells_.clear();
    for (OwnedColumn& column : outputs_) {
      column.resize(flow.size);
      cells_.push_back(column.at(0));
      flow.lanes.push_back(column.view());
    }
    if (flow.size == 0) return;
    BatchInput input = input_of(flow);
    if (context_.plan->key.empty()) input.slots = nullptr;  // A lone state can stay in registers.
    try {
      states().update(input, cells_);
    } catch (const InputError& error) {
      stop(error.what());
    }
  }

 private:
  std::vector<OwnedColumn> outputs_;
  std::vector<void*> cells_;
};

/// An operator that answers later. Each row is held until its result comes.
class LookAheadStep final : public Step {
 public:
  LookAheadStep(const Context& context, std::size_t index, const Step* first)
      : Step(context, index, first),
        tickets_(static_cast<std::int32_t>(index)),
        emitted_(stage_->outputs()),
        results_(stage_->outputs()),
        released_(*context.plan, context.working->shapes, index, index + 1) {}

  void run(Flow& flow, const Closing* closing) override {
    released_.clear();
    results_.clear();
    if (flow.size > 0) take(flow);
    if (closing != nullptr && closing->reason != Closing::Reason::Advance) {
      const bool waited = !(*holds_)[closing->slot].empty();
      flush(closing->slot, closing->cause);
      const bool expired = closing->reason == Closing::Reason::Expiry;
      if (waited || expired) holds_->set_drained(closing->slot, !expired);
    }
    released_.view(flow);
    for (const OwnedColumn& column : results_.columns) flow.lanes.push_back(column.view());
  }

 private:
  void take(const Flow& part) {
    emitted_.clear();
    try {
      states().feed(input_of(part), emitted_);
    } catch (const InputError& error) {
      stop(error.what());
    }
    std::uint32_t next = 0;
    for (std::size_t i = 0; i < part.size; ++i) {
      const Slot slot = part.slots[i];
      if (holds_->set_drained(slot, false)) ++notes_.after_drain;
      row_.clear();
      part.write_row(row_, i, *context_.plan);
      holds_->push_back(slot, part.times != nullptr ? part.times[i] : kNoTime, row_.view());
      for (; next < emitted_.size() && emitted_.causes[next] == i; ++next) {
        release(slot, part.causes[i], next);
      }
      if (std::cmp_greater((*holds_)[slot].size(), context_.job->max_held)) {
        stop(context_.working->tables.describe(slot) +
             " has more rows waiting for their window than max_held. Shorten the window, or raise "
             "max_held");
      }
    }
    keep_results();
  }

  void flush(Slot slot, std::uint32_t cause) {
    emitted_.clear();
    states().flush(slot, emitted_);
    for (std::uint32_t i = 0; i < emitted_.size(); ++i) release(slot, cause, i);
    if (!(*holds_)[slot].empty()) refuse(slot);
    keep_results();
  }

  void release(Slot slot, std::uint32_t cause, std::uint32_t result) {
    const Hold& hold = (*holds_)[slot];
    if (hold.empty()) refuse(slot);
    if (const auto ticket = tickets_.issue(*context_.attempt, cause)) {
      released_.push(slot, cause, *ticket, hold.time(0), hold.row(0));
      kept_.push_back(result);
    }
    holds_->erase(slot, 0);
  }

  void keep_results() {
    for (std::size_t i = 0; i < emitted_.columns.size(); ++i) {
      results_.columns[i].append(emitted_.columns[i].view(), kept_);
    }
    kept_.clear();
  }

  [[noreturn]] void refuse(Slot slot) const {
    throw StoreError("stage " + quote(stage_->name) + ", " +
                     context_.working->tables.describe(slot) +
                     ": the operator's results do not match the rows that are held for it");
  }

  TicketOffice tickets_;
  Emitted emitted_;
  /// Those of `emitted_` whose rows go on.
  std::vector<std::uint32_t> kept_;
  Emitted results_;
  FlowBuffer released_;
  Buffer row_;
};

}  // namespace

Step::Step(const Context& context, std::size_t index, const Step* first)
    : context_(context),
      index_(index),
      stage_(&context.job->stages[index]),
      converted_(context.plan->steps[index].operands.size()) {
  if (first != nullptr) {
    shared_states_ = first->states_->share();
    states_ = shared_states_.get();
    if (first->holds_ != nullptr) holds_ = &first->holds_->share();
    return;
  }
  Tables& tables = context.working->tables;
  const std::uint32_t table = context.working->stage_tables[index];
  const std::string label = "stage " + quote(stage_->name);
  const Signature& signature = stage_->op.signature();
  states_ = &tables.add(stage_->op.make_states(), table, label);
  if (signature.has_timers || signature.pace == Pace::LookAhead) {
    holds_ = &tables.add_holds(signature.has_timers, table + 1, "what waits in " + label);
  }
}

BatchInput Step::input_of(const Flow& flow) {
  const Signature& signature = stage_->op.signature();
  const std::vector<std::size_t>& operands = context_.plan->steps[index_].operands;
  BatchInput input{.rows = flow.size,
                   .slots = flow.slots,
                   .times = flow.times,
                   .zone = context_.plan->calendar.zone()};
  if (signature.input != InputKind::Scalar) {
    Problems none;
    numbers_.clear();
    for (const std::size_t lane : operands) {
      numbers_.push_back(read_numbers(flow.lanes[lane], {}, converted_[numbers_.size()], none));
    }
    input.numbers = numbers_;
    return input;
  }
  const std::size_t lane = operands.front();
  input.scalars = read_scalars(flow.lanes[lane], scalars_, digits_);
  if (lane < context_.plan->read_lanes) {
    const auto texts = std::get<std::span<const std::string_view>>(flow.lanes[lane + 1].cells);
    for (std::size_t i = 0; i < texts.size(); ++i) scalars_[i].text = texts[i];
  }
  return input;
}

void Step::stop(const std::string& reason) const {
  throw InputError("stage " + quote(stage_->name) + ": " + reason + ". Nothing more was committed");
}

std::unique_ptr<Step> make_step(const Context& context, std::size_t index, const Step* first) {
  const Pace pace = context.job->stages[index].op.signature().pace;
  if (pace == Pace::Map) return make_map_step(context, index, first);
  if (pace == Pace::LookAhead) return std::make_unique<LookAheadStep>(context, index, first);
  return std::make_unique<RowStep>(context, index, first);
}

}  // namespace stillwell::detail
