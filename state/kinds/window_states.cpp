#include "state/kinds/window_states.hpp"

#include <algorithm>
#include <utility>

#include "core/data/convert.hpp"

namespace stillwell::detail {

bool WindowDefinition::waits_for_rows() const {
  return !step ||
         std::ranges::any_of(aggregate, [](const Stage& it) { return split_of(it).has_value(); });
}

std::optional<SplitAggregate> split_of(const Stage& aggregate) {
  const AnyOperator& op = aggregate.op;
  if (const auto& signal = op.signature().interpolation) return {{std::nullopt, op, *signal}};
  const std::vector<AnyOperator>& steps = op.steps();
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    if (const auto& signal = step->signature().interpolation) {
      return {{AnyOperator::chain({steps.begin(), step}), AnyOperator::chain({step, steps.end()}),
               *signal}};
    }
  }
  return std::nullopt;
}

WindowStates::WindowStates(const WindowDefinition& definition, Value schema)
    : schema_(std::move(schema)) {
  for (const Stage& stage : definition.aggregate) {
    const std::optional<SplitAggregate> split = split_of(stage);
    Aggregate& added =
        aggregates_.emplace_back(Aggregate{(split ? split->rest : stage.op).make_states()});
    added.first_result = results_.size();
    added.is_split = split.has_value();
    if (split && split->lead) {
      added.lead = split->lead->make_states();
      added.lead_outputs = Emitted{split->lead->signature().outputs}.columns;
      added.lead_initial = split->lead->initial_state();
    }
    // A count is 0 even if its `when` selects no row.
    const bool counts = stage.op.signature().is_count;
    for (const OutputColumn& output : stage.outputs()) {
      added.outputs.emplace_back(output.type);
      results_.push_back({output, counts ? 0 : kMissing});
    }
  }
}

WindowStates::PaneId WindowStates::open(Slot slot, PaneId previous, const Pane& window) {
  if (free_.empty()) {
    free_.push_back(static_cast<PaneId>(panes_.size()));
    panes_.emplace_back();
    for (const Aggregate& aggregate : aggregates_) aggregate.states->resize(panes_.size());
    for (Result& result : results_) result.numbers.push_back(result.initial);
  }
  const PaneId id = free_.back();
  free_.pop_back();
  Key& key = keys_[slot];
  panes_[id] = window;
  panes_[id].next = std::exchange(previous == kNone ? key.first : panes_[previous].next, id);
  panes_[id].previous = previous;
  (panes_[id].next == kNone ? key.last : panes_[panes_[id].next].previous) = id;
  return id;
}

WindowStates::PaneId WindowStates::close_first(Slot slot) {
  Key& key = keys_[slot];
  const PaneId id = std::exchange(key.first, panes_[key.first].next);
  (key.first == kNone ? key.last : panes_[key.first].previous) = kNone;
  key.closed_until = std::max(key.closed_until, panes_[id].end);
  return id;
}

void WindowStates::release(PaneId id) {
  for (const Aggregate& aggregate : aggregates_) aggregate.states->reset(id);
  for (Result& result : results_) {
    result.numbers[id] = result.initial;
    result.set_text(id, {});
  }
  free_.push_back(id);
}

void WindowStates::Result::set_text(PaneId id, std::string_view text) {
  if (id >= texts.size() && !text.empty()) texts.resize(numbers.size());
  if (id < texts.size()) texts[id] = text;
}

void WindowStates::Result::keep(const Column& outputs, const PaneId* panes) {
  const auto* const plain = std::get_if<std::span<const double>>(&outputs.cells);
  if (plain != nullptr && texts.empty()) {
    double* const kept = numbers.data();
    for (const double x : *plain) {
      const PaneId id = *panes++;
      if (!is_missing(x)) kept[id] = x;
    }
    return;
  }
  for (std::size_t row = 0, rows = outputs.size(); row < rows; ++row) {
    const Cell cell = outputs.cell(row);
    if (const auto* const text = std::get_if<std::string_view>(&cell)) {
      if (!text->empty()) set_text(panes[row], *text);
    } else if (std::holds_alternative<Time>(cell)) {
      set_text(panes[row], text_of(cell));
    } else if (const double x = number_of(cell).value_or(kMissing); !is_missing(x)) {
      numbers[panes[row]] = x;
      set_text(panes[row], {});
    }
  }
}

Cell WindowStates::Result::cell(PaneId id) const {
  if (id < texts.size() && !texts[id].empty()) {
    if (column.type != OutputType::Time) return std::string_view{texts[id]};
    return parse_time(texts[id]).value_or(kNoTime);
  }
  if (is_missing(numbers[id])) return {};
  return column.type == OutputType::Flag ? Cell{numbers[id] != 0} : Cell{numbers[id]};
}

void WindowStates::aggregate(std::size_t index, const BatchInput& input) {
  Aggregate& aggregate = aggregates_[index];
  aggregate.states->compute(input, aggregate.outputs);
  Result* result = &results_[aggregate.first_result];
  for (const OwnedColumn& output : aggregate.outputs) result++->keep(output.view(), input.slots);
}

const double* WindowStates::signal(std::size_t index, const BatchInput& input) {
  Aggregate& aggregate = aggregates_[index];
  if (!aggregate.lead) return input.numbers[0];
  aggregate.lead->compute(input, aggregate.lead_outputs);
  Problems none;
  return read_numbers(aggregate.lead_outputs.front().view(), {}, numbers_, none);
}

void WindowStates::append_results(std::span<const PaneId> panes,
                                  std::span<OwnedColumn> columns) const {
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const Result& result = results_[i];
    if (result.column.type == OutputType::Number && result.texts.empty()) {
      columns[i].append({std::span{result.numbers}}, panes);
      continue;
    }
    for (const PaneId id : panes) columns[i].add(result.cell(id));
  }
}

void WindowStates::resize(std::size_t slots) {
  make_room(keys_, slots);
  keys_.resize(slots);
  for (Aggregate& aggregate : aggregates_) {
    if (!aggregate.is_split) continue;
    make_room(aggregate.latest, slots);
    aggregate.latest.resize(slots, Measurement{});
    if (aggregate.lead) aggregate.lead->resize(slots);
  }
}

void WindowStates::restart_signals(Slot slot) {
  for (Aggregate& aggregate : aggregates_) {
    if (aggregate.is_split && keys_[slot].first == kNone) aggregate.latest[slot] = {};
    if (aggregate.lead) aggregate.lead->reset(slot);
  }
}

bool WindowStates::is_blank(Slot slot) const {
  return keys_[slot].first == kNone && keys_[slot].closed_until == kNoTime &&
         std::ranges::none_of(aggregates_, [&](const Aggregate& aggregate) {
           OutputArchive lead;
           if (aggregate.lead) aggregate.lead->save(slot, lead);
           return (aggregate.is_split && aggregate.latest[slot].time != kNoTime) ||
                  lead.bytes.view() != aggregate.lead_initial;
         });
}

void WindowStates::reset(Slot slot) {
  while (keys_[slot].first != kNone) release(close_first(slot));
  keys_[slot] = {};
  restart_signals(slot);
}

void WindowStates::save(Slot slot, OutputArchive& archive) const {
  archive(keys_[slot].closed_until);
  std::size_t count = 0;
  for (PaneId id = keys_[slot].first; id != kNone; id = panes_[id].next) ++count;
  append_length(archive.bytes, count);
  for (PaneId id = keys_[slot].first; id != kNone; id = panes_[id].next) {
    archive(panes_[id].start);
    archive(panes_[id].end);
    archive(panes_[id].late);
    for (const Aggregate& aggregate : aggregates_) aggregate.states->save(id, archive);
    for (const Result& result : results_) {
      archive(result.numbers[id]);
      if (!may_be_text(result.column)) continue;
      append_text_with_length(archive.bytes,
                              id < result.texts.size() ? result.texts[id] : std::string_view{});
    }
  }
  for (const Aggregate& aggregate : aggregates_) {
    if (!aggregate.is_split) continue;
    archive(aggregate.latest[slot].time);
    archive(aggregate.latest[slot].value);
    if (aggregate.lead) aggregate.lead->save(slot, archive);
  }
}

void WindowStates::load(Slot slot, InputArchive& archive) {
  reset(slot);
  archive(keys_[slot].closed_until);
  for (std::uint64_t count = archive.bytes.take_length(); count > 0; --count) {
    Pane window{};
    archive(window.start);
    archive(window.end);
    archive(window.late);
    const PaneId last = keys_[slot].last;
    require(window.start != kNoTime && window.start <= window.end,
            "a window needs a start, and an end that is not before it");
    require(last == kNone || panes_[last].start < window.start,
            "the open windows must be in order of their starts");
    const PaneId id = open(slot, last, window);
    for (const Aggregate& aggregate : aggregates_) aggregate.states->load(id, archive);
    for (Result& result : results_) {
      archive(result.numbers[id]);
      if (may_be_text(result.column)) result.set_text(id, archive.bytes.take_text());
    }
  }
  for (Aggregate& aggregate : aggregates_) {
    if (!aggregate.is_split) continue;
    Measurement& latest = aggregate.latest[slot];
    archive(latest.time);
    archive(latest.value);
    require(latest.time == kNoTime || !is_missing(latest.value), "a latest value must be finite");
    if (aggregate.lead) aggregate.lead->load(slot, archive);
  }
}

Value WindowStates::show(Slot slot) const {
  OutputArchive archive;
  save(slot, archive);
  return decode_fields(schema_, archive.bytes.view());
}

}  // namespace stillwell::detail
