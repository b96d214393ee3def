// Picks and chains of type-erased operators. They give the same bits and the same stored bytes as
// `Picked` and `Chain`, but run a step at a time over the whole batch.

#include <algorithm>
#include <array>
#include <utility>

#include "core/data/convert.hpp"
#include "stillwell/core/any_operator.hpp"
#include "stillwell/core/column.hpp"
#include "stillwell/core/erase.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace detail {
namespace {

class PickedStates final : public StateArray {
 public:
  PickedStates(std::unique_ptr<StateArray> states, std::vector<OutputColumn> columns,
               std::size_t index)
      : states_(std::move(states)),
        columns_(std::move(columns)),
        outputs_(columns_.size()),
        all_(columns_),
        index_(index) {}
  PickedStates(const AnyOperator& op, std::size_t index)
      : PickedStates(op.make_states(), op.signature().outputs, index) {}

  [[nodiscard]] std::unique_ptr<StateArray> share() override {
    std::unique_ptr<StateArray> states = states_->share();
    return states ? std::make_unique<PickedStates>(std::move(states), columns_, index_) : nullptr;
  }
  [[nodiscard]] std::size_t memory(Slot slot) override { return states_->memory(slot); }
  void resize(std::size_t slots) override { states_->resize(slots); }
  void reset(Slot slot) override { states_->reset(slot); }
  void update(const BatchInput& input, BatchOutput output) override {
    outputs_[index_] = output[0];
    states_->update(input, outputs_);
  }
  void compute(const BatchInput& input, std::span<OwnedColumn> outputs) override {
    if (!columns_[index_].may_hold_texts()) {
      StateArray::compute(input, outputs);
      return;
    }
    states_->compute(input, all_.columns);
    std::swap(outputs[0], all_.columns[index_]);
    all_.clear();
  }
  void feed(const BatchInput& input, Emitted& emitted) override {
    states_->feed(input, all_);
    forward_picked(emitted);
  }
  void flush(Slot slot, Emitted& emitted) override {
    states_->flush(slot, all_);
    forward_picked(emitted);
  }
  void save(Slot slot, OutputArchive& archive) const override { states_->save(slot, archive); }
  void load(Slot slot, InputArchive& archive) override { states_->load(slot, archive); }
  [[nodiscard]] Time clock(Slot slot) const override { return states_->clock(slot); }
  Time forget_until(Slot slot, Time time) override { return states_->forget_until(slot, time); }
  [[nodiscard]] Value show(Slot slot) const override { return states_->show(slot); }
  void merge(Slot slot, std::string_view saved) override { states_->merge(slot, saved); }
  [[nodiscard]] Value forecast(Slot slot, Extent horizon) const override {
    return states_->forecast(slot, horizon);
  }

 private:
  void forward_picked(Emitted& emitted) {
    std::ranges::copy(all_.causes, std::back_inserter(emitted.causes));
    std::ranges::copy(all_.times, std::back_inserter(emitted.times));
    emitted.columns[0].append(all_.columns[index_].view());
    all_.clear();
  }

  std::unique_ptr<StateArray> states_;
  std::vector<OutputColumn> columns_;
  std::vector<void*> outputs_;
  Emitted all_;
  std::size_t index_;
};

class ChainStates final : public StateArray {
 public:
  ChainStates(const std::vector<AnyOperator>& ops, const std::vector<std::string>& names) {
    for (std::size_t i = 0; i < ops.size(); ++i) {
      const bool last = i + 1 == ops.size();
      steps_.push_back({names[i],
                        last ? ops[i].make_states() : std::make_unique<PickedStates>(ops[i], 0),
                        Emitted{std::span{ops[i].signature().outputs}.first(1)}});
    }
  }

  ChainStates() = default;

  [[nodiscard]] std::unique_ptr<StateArray> share() override {
    auto other = std::make_unique<ChainStates>();
    for (const Step& step : steps_) {
      const OutputColumn passed{step.name, step.passed.columns[0].type()};
      other->steps_.push_back({step.name, step.states->share(), Emitted{{&passed, 1}}});
      if (!other->steps_.back().states) return nullptr;
    }
    return other;
  }

  [[nodiscard]] std::size_t memory(Slot slot) override {
    std::size_t bytes = 0;
    for (const Step& step : steps_) bytes += step.states->memory(slot);
    return bytes;
  }

  void resize(std::size_t slots) override {
    for (Step& step : steps_) step.states->resize(slots);
  }

  void reset(Slot slot) override {
    for (Step& step : steps_) step.states->reset(slot);
  }

  void feed(const BatchInput& input, Emitted& emitted) override { run(input, nullptr, emitted); }
  void flush(Slot slot, Emitted& emitted) override { run({}, &slot, emitted); }

  void update(const BatchInput& input, BatchOutput output) override {
    BatchInput next = input;
    const double* passed = nullptr;
    Problems none;
    for (Step& step : std::span{steps_}.first(steps_.size() - 1)) {
      OwnedColumn& column = step.passed.columns[0];
      column.resize(input.rows);
      step.states->update(next, std::array{column.at(0)});
      passed = read_numbers(column.view(), step.name, scratch_, none);
      next.numbers = {&passed, 1};
      next.scalars = nullptr;
      next.columns = {};
    }
    steps_.back().states->update(next, output);
  }

  void save(Slot slot, OutputArchive& archive) const override {
    for (const Step& step : steps_) step.states->save(slot, archive);
  }

  void load(Slot slot, InputArchive& archive) override {
    for (Step& step : steps_) step.states->load(slot, archive);
  }

  [[nodiscard]] Time clock(Slot slot) const override {
    Time newest = kNoTime;
    for (const Step& step : steps_) newest = std::max(newest, step.states->clock(slot));
    return newest;
  }

  /// Only a model keeps rows, and a model is always the first step.
  Time forget_until(Slot slot, Time time) override {
    return steps_.front().states->forget_until(slot, time);
  }

  [[nodiscard]] Value show(Slot slot) const override {
    Value shown;
    for (const Step& step : steps_) shown.set(step.name, step.states->show(slot));
    return shown;
  }

 private:
  struct Step {
    std::string name;
    std::unique_ptr<StateArray> states;
    Emitted passed;
  };

  /// Feeds each step the previous step's output, and then flushes the step if `flushed` is set.
  void run(const BatchInput& input, const Slot* flushed, Emitted& emitted) {
    BatchInput next = input;
    const double* passed = nullptr;
    Problems none;
    for (Step& step : steps_) {
      const bool last = &step == &steps_.back();
      step.passed.clear();
      Emitted& out = last ? emitted : step.passed;
      const std::size_t first = out.size();
      if (next.rows > 0) step.states->feed(next, out);
      if (flushed != nullptr) {
        step.states->flush(*flushed, out);
      } else if (&step != steps_.data()) {
        const Emitted& before = (&step - 1)->passed;
        for (auto& cause : std::span{out.causes}.subspan(first)) cause = before.causes[cause];
      }
      if (last) return;
      slots_.assign(out.size(), flushed != nullptr ? *flushed : 0);
      for (std::size_t i = 0; input.slots != nullptr && i < out.size(); ++i) {
        slots_[i] = input.slots[out.causes[i]];
      }
      passed = read_numbers(out.columns[0].view(), step.name, scratch_, none);
      next = {out.size(),       slots_.data(), {&passed, 1}, nullptr,
              out.times.data(), input.zone,    input.learns};
    }
  }

  std::vector<Step> steps_;
  std::vector<double> scratch_;
  std::vector<Slot> slots_;
};

void check_composable(const AnyOperator& op) {
  const Signature& signature = op.signature();
  if (signature.emit_mode < EmitMode::Map) return;
  throw UsageError((signature.emit_mode == EmitMode::Map ? "a stateful map" : signature.name()) +
                   " is a stage of its own, and cannot be picked from or chained");
}

}  // namespace

void throw_text_in_chain(std::string_view text) {
  throw InputError("a chain passes on only numbers, and a step gave the text " + quote(text) +
                   ". Make that step a stage of its own");
}

std::size_t find_output(const std::vector<OutputColumn>& columns, std::string_view name) {
  std::vector<std::string> names;
  for (const OutputColumn& column : columns) {
    if (column.name == name) return names.size();
    names.push_back(column.name);
  }
  throw UsageError(unknown_name("output", name, names));
}

std::vector<std::string> step_names(const std::vector<std::string>& operators) {
  std::vector<std::string> names;
  for (auto at = operators.begin(); at != operators.end(); ++at) {
    const auto earlier = std::count(operators.begin(), at, *at);
    names.push_back(earlier == 0 ? *at : *at + "_" + std::to_string(earlier + 1));
  }
  return names;
}

void check_chain_step(const std::string& name, InputKind input, Arity arity) {
  if (input == InputKind::Observation || arity.least > 1) {
    throw UsageError(name + " takes more than one number, so it can only start a chain");
  }
}

}  // namespace detail

AnyOperator AnyOperator::pick(std::string_view output) const {
  if (std::vector<AnyOperator> steps = shared_->steps; !steps.empty()) {
    steps.back() = steps.back().pick(output);
    return chain(steps);
  }
  detail::check_composable(*this);
  detail::Signature picked = signature();
  const std::size_t index = detail::find_output(picked.outputs, output);
  picked.description.set("pick", output);
  picked.outputs = {signature().outputs[index]};
  if (picked.specialise) {
    picked.specialise = [whole = *this, name = std::string{output}](auto roles) {
      return whole.signature().specialise(roles).pick(name);
    };
  }
  return {std::move(picked),
          [whole = *this, index] { return std::make_unique<detail::PickedStates>(whole, index); }};
}

AnyOperator AnyOperator::chain(const std::vector<AnyOperator>& steps) {
  std::vector<AnyOperator> flat;
  for (const AnyOperator& step : steps) {
    if (step.shared_->steps.empty()) flat.push_back(step);
    flat.insert(flat.end(), step.shared_->steps.begin(), step.shared_->steps.end());
  }
  if (flat.empty()) throw UsageError("a chain needs at least one step");
  if (flat.size() == 1) return flat.front();

  std::vector<std::string> names;
  names.reserve(flat.size());
  for (const AnyOperator& step : flat) names.push_back(step.signature().name());
  names = detail::step_names(names);

  detail::Signature whole = flat.front().signature();
  whole.outputs = flat.back().signature().outputs;
  whole.schema = {};
  whole.can_merge = whole.can_forecast = whole.is_count = false;
  whole.declared.clear();
  whole.upgrade = {};
  whole.text_use = detail::TextUse::None;
  if (whole.specialise) {
    whole.specialise = [flat](auto roles) {
      std::vector<AnyOperator> own = flat;
      own.front() = own.front().signature().specialise(roles);
      return chain(own);
    };
  }
  Value::List descriptions;
  Value::List versions;
  for (std::size_t i = 0; i < flat.size(); ++i) {
    const detail::Signature& step = flat[i].signature();
    if (i > 0) detail::check_chain_step(step.name(), step.input, step.arity);
    detail::check_composable(flat[i]);
    if (step.outputs.front().type > OutputType::Flag) {
      throw UsageError(step.name() + " gives texts or times here, so it cannot be in a chain");
    }
    descriptions.push_back(step.description);
    versions.push_back(step.state_version);
    whole.schema.set(names[i], step.schema);
    whole.declared.push_back(step.first_declared());
    whole.emit_mode = std::max(whole.emit_mode, step.emit_mode);
    if (whole.has_timers && step.emit_mode == detail::EmitMode::LookAhead) {
      throw UsageError(step.name() + " looks ahead, so after label_by it needs a stage of its own");
    }
    whole.needs_time |= step.needs_time;
    whole.fills_missing |= step.fills_missing;
    whole.steps_on_missing |= step.steps_on_missing;
  }
  whole.description = Value::object({{"op", "chain"}, {"steps", descriptions}});
  whole.state_version = versions;
  return {std::move(whole),
          [flat, names] { return std::make_unique<detail::ChainStates>(flat, names); }, flat};
}

}  // namespace stillwell
