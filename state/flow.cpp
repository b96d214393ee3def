#include "state/flow.hpp"

namespace stillwell::detail {
namespace {

template <class T>
const T* advanced(const T* array, std::size_t count) {
  return array != nullptr ? array + count : nullptr;
}

template <class T>
const T* unless_empty(const std::vector<T>& array) {
  return array.empty() ? nullptr : array.data();
}

}  // namespace

Flow Flow::slice(std::size_t begin, std::size_t count) const {
  Flow part{count,
            slots + begin,
            causes + begin,
            advanced(tickets, begin),
            advanced(times, begin),
            advanced(records, begin),
            advanced(clocks, begin),
            lanes};
  for (Column& lane : part.lanes) {
    if (lane.size() > 0) lane = lane.slice(begin, count);
  }
  return part;
}

void Flow::write_row(Buffer& out, std::size_t row, const Plan& plan) const {
  append_text_with_length(out, records[row]);
  for (const Column& lane : std::span{lanes}.subspan(plan.read_lanes)) {
    write_cell(out, lane.cell(row));
  }
}

FlowBuffer::FlowBuffer(const Plan& plan, const Shapes& shapes, std::size_t passed,
                       std::size_t next_stage, Records records)
    : plan_(&plan),
      shapes_(&shapes),
      first_lane_(plan.reads_input_from(next_stage) ? 0 : plan.read_lanes),
      owns_records_(records == Records::Owned) {
  const std::size_t lanes =
      passed < plan.steps.size() ? plan.steps[passed].first_lane : plan.lanes.size();
  for (const OutputType type : std::span{plan.lanes}.first(lanes)) lanes_.emplace_back(type);
}

template <class Add>
void FlowBuffer::append_arrays(const Flow& flow, const Add& add) {
  const std::size_t first = size();
  add(slots_, flow.slots);
  add(causes_, flow.causes);
  if (flow.times != nullptr) add(times_, flow.times);
  if (flow.clocks != nullptr) add(clocks_, flow.clocks);
  if (flow.tickets != nullptr) {
    tickets_.resize(first);
    add(tickets_, flow.tickets);
  } else if (!tickets_.empty()) {
    tickets_.resize(size());
  }
  if (flow.records == nullptr) return;
  add(records_, flow.records);
  if (!owns_records_) return;
  for (std::string_view& record : std::span{records_}.subspan(first)) record = arena_.keep(record);
}

void FlowBuffer::append(const Flow& flow) {
  if (flow.size == 0) return;
  append_arrays(flow,
                [&](auto& to, const auto* from) { to.insert(to.end(), from, from + flow.size); });
  for (std::size_t i = first_lane_; i < lanes_.size(); ++i) lanes_[i].append(flow.lanes[i]);
}

void FlowBuffer::append(const Flow& flow, std::span<const std::uint32_t> rows) {
  if (rows.empty()) return;
  append_arrays(flow, [&](auto& to, const auto* from) {
    to.resize(to.size() + rows.size());
    auto* next = to.data() + (to.size() - rows.size());
    for (const std::uint32_t row : rows) *next++ = from[row];
  });
  for (std::size_t i = first_lane_; i < lanes_.size(); ++i) lanes_[i].append(flow.lanes[i], rows);
}

void FlowBuffer::push(Slot slot, std::uint32_t cause, Ticket ticket, Time time,
                      std::string_view row) {
  tickets_.resize(size());
  tickets_.push_back(ticket);
  slots_.push_back(slot);
  causes_.push_back(cause);
  if (plan_->time) times_.push_back(time);
  ByteReader in{row};
  records_.push_back(arena_.keep(in.take_text()));
  if (first_lane_ < plan_->read_lanes) fill_reads(records_.back());
  for (OwnedColumn& lane : std::span{lanes_}.subspan(plan_->read_lanes)) {
    lane.push(in.done() ? Cell{} : read_cell(in));
  }
}

void FlowBuffer::fill_reads(std::string_view record) {
  const Record row = Record::read(record);
  const Shape& shape = (*shapes_)[row.shape];
  for (std::size_t i = 0; i < plan_->reads.size(); ++i) {
    const Plan::Read& read = plan_->reads[i];
    if (!read.number_lane && !read.scalar_lane) continue;
    const Cell cell = row.cell(shape.places[i]);
    if (read.number_lane) {
      std::get<LargeVector<double>>(lanes_[*read.number_lane].cells())
          .push_back(number_of(cell).value_or(kMissing));
    }
    if (!read.scalar_lane) continue;
    const Scalar scalar = *read_scalars(column_of(cell), scalar_, digits_);
    lanes_[*read.scalar_lane].push(scalar.number);
    lanes_[*read.scalar_lane + 1].push(scalar.text);
  }
}

void FlowBuffer::clear() {
  slots_.clear();
  causes_.clear();
  tickets_.clear();
  times_.clear();
  clocks_.clear();
  records_.clear();
  arena_.clear();
  for (OwnedColumn& lane : lanes_) lane.clear();
}

void FlowBuffer::view(Flow& flow) const {
  flow.size = size();
  flow.slots = slots_.data();
  flow.causes = causes_.data();
  flow.tickets = unless_empty(tickets_);
  flow.times = unless_empty(times_);
  flow.records = unless_empty(records_);
  flow.clocks = unless_empty(clocks_);
  flow.lanes.clear();
  for (const OwnedColumn& lane : lanes_) flow.lanes.push_back(lane.view());
}

}  // namespace stillwell::detail
