#include "state/stages.hpp"

#include <numeric>
#include <tuple>

namespace stillwell::detail {
namespace {

using Clock = std::chrono::steady_clock;

}  // namespace

Stages::Stages(const Context& context, Router& router) : context_(context), router_(&router) {
  const Plan& plan = *context.plan;
  const Shapes& shapes = context.working->shapes;
  const std::size_t count = plan.steps.size();
  context.working->progress.stage_rows.resize(count + 1);
  Worker& first = workers_.emplace_back();
  std::vector<bool> can_spread;
  for (std::size_t i = 0; i < count; ++i) {
    first.steps.push_back(make_step(context, i));
    can_spread.push_back(!plan.key.empty() && states(i).share() != nullptr);
  }
  for (std::size_t begin = 0, end = 0; begin < count; begin = end) {
    bool keeps_rows = true;
    for (; end < count && can_spread[end] == can_spread[begin]; ++end) {
      keeps_rows &= context.job->stages[end].op.signature().pace == Pace::Row;
    }
    legs_.push_back({begin,
                     end,
                     can_spread[begin],
                     keeps_rows,
                     {plan, shapes, end, end, FlowBuffer::Records::Borrowed},
                     {plan, shapes, end, end, FlowBuffer::Records::Borrowed}});
    first.inputs.emplace_back(plan, shapes, begin, begin, FlowBuffer::Records::Borrowed);
  }
}

void Stages::add_worker() {
  Worker& worker = workers_.emplace_back();
  for (const Leg& leg : legs_) {
    worker.inputs.emplace_back(*context_.plan, context_.working->shapes, leg.begin, leg.begin,
                               FlowBuffer::Records::Borrowed);
    for (std::size_t i = leg.begin; i < leg.end; ++i) {
      worker.steps.push_back(
          leg.can_spread ? make_step(context_, i, workers_.front().steps[i].get()) : nullptr);
    }
  }
}

void Stages::run_here(Flow& flow, const Closing* closing) {
  for (const Leg& leg : legs_) {
    run_leg(leg, workers_.front(), flow, closing);
    hand_in(leg, 1);
  }
  finish(closing);
}

void Stages::run(Flow& flow, const Closing* closing) {
  const std::span<const Slot> slots{flow.slots, flow.size};
  // One cause is one key, and so one worker.
  if (flow.size == 0 || flow.causes[0] == flow.causes[flow.size - 1]) {
    run_here(flow, closing);
    router_->note_rows(slots, false);
    return;
  }
  bool was_spread = false;
  for (std::size_t i = 0; i < legs_.size(); ++i) {
    Leg& leg = legs_[i];
    const auto rows = static_cast<double>(flow.size);
    Duration spent{};
    if (is_worth_spreading(leg, flow)) {
      was_spread = true;
      spent = spread(i, flow, closing);
    } else {
      const auto start = Clock::now();
      run_leg(leg, workers_.front(), flow, closing);
      spent = Clock::now() - start;
      hand_in(leg, 1);
    }
    // It rises by steps, since a thread that lost its CPU for a while says nothing of the stages.
    if (rows > 0) leg.cost = std::min(static_cast<double>(spent.count()) / rows, 2 * leg.cost);
  }
  finish(closing);
  router_->note_rows(slots, was_spread);
}

void Stages::run_leg(const Leg& leg, Worker& worker, Flow& flow, const Closing* closing) {
  for (worker.stage = leg.begin; worker.stage < leg.end; ++worker.stage) {
    Step& step = *worker.steps[worker.stage];
    step.notes().clear();
    step.notes().rows_in = flow.size;
    step.run(flow, closing);
    step.notes().rows_out = flow.size;
  }
}

/// Adds what the steps of the first so many workers have noted to the working state.
void Stages::hand_in(const Leg& leg, std::size_t workers) {
  Progress& progress = context_.working->progress;
  for (std::size_t stage = leg.begin; stage < leg.end; ++stage) {
    for (std::size_t i = 0; i < workers; ++i) {
      const Step::Notes& notes = workers_[i].steps[stage]->notes();
      if (stage == 0) progress.stage_rows.front() += notes.rows_in;
      progress.stage_rows[stage + 1] += notes.rows_out;
      progress.after_drain += notes.after_drain;
      for (const Slot slot : notes.cleared) context_.working->tables.note_cleared(slot);
    }
  }
}

void Stages::finish(const Closing* closing) {
  Progress& progress = context_.working->progress;
  if (closing == nullptr || closing->reason != Closing::Reason::Expiry) return;
  for (const auto& step : workers_.front().steps) step->states().reset(closing->slot);
  ++progress.expired;
}

bool Stages::is_worth_spreading(const Leg& leg, const Flow& flow) const {
  // In nanoseconds: a few times what it costs to hand over a row, and to start and join workers.
  constexpr double kLeastRow = 60;
  constexpr double kLeastFlow = 30'000;
  return leg.can_spread && router_->crew().size() > 1 && leg.cost >= kLeastRow &&
         leg.cost * static_cast<double>(flow.size) >= kLeastFlow;
}

/// Returns the time that the workers spent in the stages.
Duration Stages::spread(std::size_t index, Flow& flow, const Closing* closing) {
  Leg& leg = legs_[index];
  context_.attempt->was_spread = true;
  const std::size_t count = router_->crew().size();
  while (workers_.size() < count) add_worker();
  owners_.resize(flow.size);
  for (std::size_t i = 0; i < flow.size; ++i) owners_[i] = router_->worker_of(flow.slots[i]);

  router_->crew().spread([&](std::size_t i) {
    Worker& worker = workers_[i];
    worker.rows.resize(flow.size + 1);
    std::size_t own = 0;
    for (std::uint32_t row = 0; row < flow.size; ++row) {
      worker.rows[own] = row;
      own += owners_[row] == i ? 1 : 0;
    }
    worker.rows.resize(own);
    FlowBuffer& input = worker.inputs[index];
    input.clear();
    input.append(flow, worker.rows);
    input.view(worker.flow);
    const bool closes = closing != nullptr && router_->worker_of(closing->slot) == i;
    const auto start = Clock::now();
    worker.fault.reset();
    try {
      run_leg(leg, worker, worker.flow, closes ? closing : nullptr);
    } catch (Faulted& faulted) {
      worker.fault = std::move(faulted.fault);
    }
    worker.spent = Clock::now() - start;
  });

  raise_first_fault(count);
  hand_in(leg, count);
  if (leg.keeps_rows) {
    add_lanes(leg, count, flow);
  } else {
    merge_rows(leg, count, flow);
  }
  Duration spent{};
  for (std::size_t i = 0; i < count; ++i) spent += workers_[i].spent;
  return spent;
}

/// It is the one that a single worker would have met.
void Stages::raise_first_fault(std::size_t workers) {
  std::optional<std::tuple<bool, std::size_t, std::uint32_t>> least;
  Fault first;
  for (std::size_t i = 0; i < workers; ++i) {
    std::optional<Fault>& fault = workers_[i].fault;
    if (!fault) continue;
    const std::tuple rank{!fault->is_interrupt, workers_[i].stage, fault->cause};
    if (!least || rank < *least) {
      least = rank;
      first = std::move(*fault);
    }
    fault.reset();
  }
  if (least) throw Faulted{std::move(first)};
}

void Stages::add_lanes(Leg& leg, std::size_t workers, Flow& flow) {
  const std::size_t first = flow.lanes.size();
  for (std::size_t lane = first; lane < workers_.front().flow.lanes.size(); ++lane) {
    if (lane - first == leg.lanes.size()) leg.lanes.emplace_back(context_.plan->lanes[lane]);
    OwnedColumn& column = leg.lanes[lane - first];
    column.resize(flow.size);
    std::visit(
        [&]<class T>(LargeVector<T>& cells) {
          for (std::size_t i = 0; i < workers; ++i) {
            const T* from = std::get<std::span<const T>>(workers_[i].flow.lanes[lane].cells).data();
            for (const std::uint32_t row : workers_[i].rows) cells[row] = *from++;
          }
        },
        column.cells());
    flow.lanes.push_back(column.view());
  }
}

// The rows of one cause are all one worker's, so a stable sort by cause gives the one order.
void Stages::merge_rows(Leg& leg, std::size_t workers, Flow& flow) {
  leg.gathered.clear();
  for (std::size_t i = 0; i < workers; ++i) leg.gathered.append(workers_[i].flow);
  leg.gathered.view(flow);
  if (flow.size == 0) return;
  const std::span<const std::uint32_t> causes{flow.causes, flow.size};
  const auto [least, most] = std::ranges::minmax(causes);
  starts_.assign(most - least + 2, 0);
  for (const std::uint32_t cause : causes) ++starts_[cause - least + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  order_.resize(flow.size);
  for (std::uint32_t row = 0; row < flow.size; ++row) order_[starts_[causes[row] - least]++] = row;
  leg.merged.clear();
  leg.merged.append(flow, order_);
  leg.merged.view(flow);
}

}  // namespace stillwell::detail
