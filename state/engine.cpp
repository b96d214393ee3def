#include "state/engine.hpp"

#include <numeric>
#include <tuple>

namespace stillwell::detail {

Engine::Engine(const Job& job, const Plan& plan, Working& working)
    : job_(&job),
      plan_(&plan),
      working_(&working),
      gate_({&job, &plan, &working, &attempt_},
            [this](Flow& flow, const Closing& closing) {
              run_steps(flow, &closing);
              output_.append(flow);
            }),
      journal_(plan, working),
      output_(make_output()) {
  for (std::size_t i = 0; i < job.stages.size(); ++i) {
    steps_.push_back(make_step({&job, &plan, &working, &attempt_}, i));
  }
  for (std::size_t lane = 0; lane < plan.read_lanes; ++lane) {
    scalar_lanes_.emplace_back(plan.lanes[lane]);
  }
}

FlowBuffer Engine::make_output() const {
  return {*plan_, working_->shapes, plan_->steps.size(), plan_->steps.size()};
}

void Engine::start() {
  if (plan_->can_fail) journal_.start();
  for (Slot slot = 0; slot < working_->tables.index().size(); ++slot) gate_.watch(slot);
}

// Rows are tried a slice at a time. After a fault the slice is undone, the rows before the fault's
// cause are taken again, and then the cause by itself with the faulty row left out. Slices then
// grow from one row, so that many faults do not each cost a whole batch.
template <class Try, class Accept>
std::optional<Fault> Engine::in_slices(std::size_t begin, std::size_t end, Outlet& outlet,
                                       OnFault on_fault, const Try& attempt, const Accept& accept) {
  std::optional<Fault> next;
  std::size_t next_cause = end;
  attempt_.has_rejects = on_fault == OnFault::Reject;
  attempt_.skipped.clear();
  for (std::size_t size = end - begin; begin < end;) {
    if (next && next_cause == begin) {
      if (on_fault != OnFault::Reject) return next;
      attempt_.skipped.push_back(std::move(*next));
      next.reset();
      next_cause = end;
      size = 1;
    }
    const std::size_t stop = next ? next_cause : std::min(end, begin + size);
    const Progress before = working_->progress;
    ++attempt_.number;
    attempt_.rejected.clear();
    output_.clear();
    try {
      attempt(begin, stop - begin);
    } catch (const Faulted&) {
      next = std::exchange(attempt_.fault, {});
      undo(before);
      if (!next || on_fault == OnFault::TakeNothing) return next;
      next_cause = next->cause;
      if (!next->is_interrupt) continue;
      next->cause = static_cast<std::uint32_t>(begin);
      return next;
    }
    for (const auto* faults : {&attempt_.rejected, &attempt_.skipped}) {
      for (const Fault& fault : *faults) {
        outlet.reject(fault, before.sequence + fault.cause - begin);
      }
    }
    accept();
    attempt_.skipped.clear();
    size = 2 * (stop - begin);
    begin = stop;
  }
  return std::nullopt;
}

std::optional<Fault> Engine::take(const Arrivals& rows, std::size_t begin, std::size_t end,
                                  Outlet& outlet, OnFault on_fault) {
  const Flow* output = nullptr;
  bool is_protected = false;
  const auto attempt = [&](std::size_t first, std::size_t count) {
    output = nullptr;
    if (!attempt_.skips({})) {
      enter(rows, first, count);
      is_protected = may_fault(on_fault);
      if (is_protected) journal_.protect(slots_);
      output = &pass(entered_);
      entered_.clocks = gate_.clocks();
    }
    working_->progress.sequence += count;
  };
  const auto accept = [&] {
    if (output == nullptr) return;
    if (output->size > 0) outlet.deliver(*output);
    if (pinned_) return;
    if (!is_protected || !attempt_.skipped.empty() || !journal_.extend(entered_)) settle();
  };
  return in_slices(begin, end, outlet, on_fault, attempt, accept);
}

/// Whether the rows that have entered might have to be undone.
bool Engine::may_fault(OnFault on_fault) {
  if (!plan_->can_fail) return false;
  if (plan_->has_maps || pinned_) return true;
  return on_fault != OnFault::Reject && gate_.may_refuse(entered_);
}

void Engine::enter(const Arrivals& rows, std::size_t begin, std::size_t count) {
  if (counting_.size() < begin + count) {
    counting_.resize(begin + count);
    std::iota(counting_.begin(), counting_.end(), 0);
  }
  const TypedRows& typed = *rows.typed;
  slots_ = {working_->tables.find_slots(typed.keys, begin, count), count};
  entered_.size = count;
  entered_.slots = slots_.data();
  entered_.causes = counting_.data() + begin;
  entered_.times = plan_->time ? typed.times + begin : nullptr;
  enter_lanes(typed, begin, count);

  entered_.clocks = nullptr;
  if (!plan_->whole_rows) return;
  record_bytes_.clear();
  record_ends_.clear();
  for (std::size_t i = 0; i < count; ++i) {
    rows.write_record(record_bytes_, begin + i, working_->progress.sequence + i);
    record_ends_.push_back(record_bytes_.size());
  }
  records_.clear();
  for (std::size_t i = 0, start = 0; i < count; start = record_ends_[i++]) {
    records_.push_back(record_bytes_.view().substr(start, record_ends_[i] - start));
  }
  entered_.records = records_.data();
}

void Engine::enter_lanes(const TypedRows& typed, std::size_t begin, std::size_t count) {
  entered_.lanes.resize(plan_->read_lanes);
  for (std::size_t i = 0; i < plan_->reads.size(); ++i) {
    const Plan::Read& read = plan_->reads[i];
    if (read.number_lane) {
      entered_.lanes[*read.number_lane] = {std::span{typed.numbers[i] + begin, count}};
    }
    if (!read.scalar_lane) continue;
    const std::size_t lane = *read.scalar_lane;
    for (const std::size_t each : {lane, lane + 1}) {
      scalar_lanes_[each].resize(count);
      entered_.lanes[each] = scalar_lanes_[each].view();
    }
    auto* number = static_cast<double*>(scalar_lanes_[lane].at(0));
    auto* text = static_cast<std::string_view*>(scalar_lanes_[lane + 1].at(0));
    for (const Scalar& scalar : std::span{typed.scalars[i] + begin, count}) {
      *number++ = scalar.number;
      *text++ = scalar.text;
    }
  }
}

/// Takes rows from the input to the end of the stages.
const Flow& Engine::pass(const Flow& flow) {
  flow_ = plan_->watches_keys ? gate_.take(flow) : flow;
  run_steps(flow_, nullptr);
  if (output_.size() == 0) return flow_;
  output_.append(flow_);
  output_.view(flow_);
  return flow_;
}

void Engine::run_steps(Flow& flow, const Closing* closing) {
  std::size_t stepped_back = 0;
  for (const auto& step : steps_) stepped_back = std::max(stepped_back, step->run(flow, closing));
  working_->progress.stepped_back += stepped_back;
  if (closing == nullptr || closing->reason != Closing::Reason::Expiry) return;
  for (const auto& step : steps_) step->states().reset(closing->slot);
  ++working_->progress.expired;
}

void Engine::undo(const Progress& before) {
  if (pinned_) {
    journal_.rewind_all();
    working_->progress = std::exchange(pinned_, {}).value_or(before);
    journal_.clear();
    return;
  }
  FlowBuffer again{*plan_, working_->shapes, 0, 0};
  journal_.rewind(slots_, again);
  Flow flow;
  again.view(flow);
  // The rows to leave out are those of the present cause, and none of these.
  std::vector<Fault> skipped = std::exchange(attempt_.skipped, {});
  try {
    if (flow.size > 0) pass(flow);
  } catch (const Faulted&) {
    const Fault fault = attempt_.fault.value_or(Fault{});
    throw HandlerError(fault.problem.text() +
                           ". It had taken this row before, and was given it again to undo a later "
                           "one. Nothing more was committed",
                       fault.thrown);
  }
  attempt_.skipped = std::move(skipped);
  working_->progress = before;
  journal_.clear();
}

std::optional<std::uint64_t> Engine::oldest_waiting(Slot slot, bool with_timers) const {
  std::optional<std::uint64_t> oldest;
  const auto look_in = [&](const std::vector<Holds*>& places) {
    for (const Holds* holds : places) {
      const Hold& hold = (*holds)[slot];
      if (hold.empty()) continue;
      const std::uint64_t sequence = Record::read(record_in(hold.row(0))).sequence;
      oldest = std::min(sequence, oldest.value_or(sequence));
    }
  };
  look_in(working_->held);
  if (with_timers) look_in(working_->timers);
  return oldest;
}

std::optional<Fault> Engine::release(Closing::Reason reason, Outlet& outlet, OnFault on_fault) {
  const bool drains = reason == Closing::Reason::Drain;
  std::vector<Slot> keys = drains ? std::vector<Slot>{} : gate_.take_idle();
  if (drains && working_->has_waiting()) {
    keys.resize(working_->tables.index().size());
    std::iota(keys.begin(), keys.end(), 0);
  }
  // Slots depend on how the store was loaded, and sequence numbers do not.
  std::vector<std::pair<std::uint64_t, Slot>> waiting;
  for (const Slot slot : keys) {
    if (const auto oldest = oldest_waiting(slot, drains)) waiting.emplace_back(*oldest, slot);
  }
  if (waiting.empty()) return std::nullopt;
  std::ranges::sort(waiting);
  keys.clear();
  for (const auto& [oldest, slot] : waiting) keys.push_back(slot);

  FlowBuffer released = make_output();
  const auto attempt = [&](std::size_t first, std::size_t count) {
    if (!pinned_) journal_.clear();
    slots_ = std::span{keys}.subspan(first, count);
    working_->tables.note_changed(slots_);
    if (plan_->can_fail) journal_.protect(slots_);
    for (std::size_t i = first; i < first + count; ++i) {
      if (i + 1 < keys.size()) gate_.fetch(keys[i + 1]);
      gate_.close({reason, keys[i], static_cast<std::uint32_t>(i)});
    }
  };
  const auto accept = [&] {
    output_.view(flow_);
    released.append(flow_);
  };
  std::optional<Fault> fault = in_slices(0, keys.size(), outlet, on_fault, attempt, accept);
  deliver_in_arrival_order(released, outlet);
  for (const Slot slot : keys) {
    gate_.watch(slot);
    working_->tables.note_cleared(slot);
  }
  if (!pinned_) settle();
  return fault;
}

// The keys take turns as their rows arrived, while each key's own rows keep the order that the
// stages gave them.
void Engine::deliver_in_arrival_order(const FlowBuffer& rows, Outlet& outlet) const {
  Flow flow;
  rows.view(flow);
  std::vector<std::tuple<std::uint64_t, Time, std::uint32_t>> turns;
  turns.reserve(flow.size);
  for (std::uint32_t i = 0, first = 0; i < flow.size; ++i) {
    const Record record = Record::read(flow.records[i]);
    turns.emplace_back(record.sequence, record.from_timer ? flow.times[i] : kNoTime, 0);
    if (i + 1 < flow.size && flow.causes[i + 1] == flow.causes[i]) continue;
    std::ranges::sort(std::span{turns}.subspan(first));
    for (; first <= i; ++first) std::get<std::uint32_t>(turns[first]) = first;
  }
  std::ranges::sort(turns);
  std::vector<std::uint32_t> order;
  order.reserve(turns.size());
  for (const auto& [sequence, time, row] : turns) order.push_back(row);

  constexpr std::size_t kPartRows = 4096;
  FlowBuffer part = make_output();
  Flow view;
  for (std::size_t first = 0; first < order.size(); first += kPartRows) {
    part.clear();
    part.append(flow, std::span{order}.subspan(first, std::min(kPartRows, order.size() - first)));
    part.view(view);
    view.causes = nullptr;
    outlet.deliver(view);
  }
}

void Engine::pin() {
  journal_.clear();
  pinned_ = working_->progress;
}

void Engine::settle() {
  pinned_.reset();
  journal_.clear();
  working_->tables.erase_blank_keys();
  for (const Slot slot : gate_.take_expired()) {
    if (oldest_waiting(slot, true)) continue;  // They do not expire, and need their states.
    working_->tables.erase(slot);
    ++working_->progress.expired;
  }
}

void Engine::tidy() {
  if (gate_.may_have_expired()) settle();
}

Value Engine::show(std::string_view key) const {
  Value shown;
  const auto slot = working_->tables.index().find(key);
  for (std::size_t i = 0; slot && i < steps_.size(); ++i) {
    const StateArray& states = steps_[i]->states();
    if (!states.is_blank(*slot)) shown.set(job_->stages[i].name, states.show(*slot));
  }
  return shown;
}

}  // namespace stillwell::detail
