#include "state/sink_writer.hpp"

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {

SinkWriter::SinkWriter(Sink& sink, std::vector<std::string> columns, const Plan& plan,
                       const Working& working, Refuse refuse)
    : sink_(&sink),
      refuse_(std::move(refuse)),
      columns_(std::move(columns)),
      plan_(&plan),
      shapes_(&working.shapes),
      tables_(&working.tables) {
  std::vector<std::string> all = columns_;
  std::ranges::copy(plan.output_names(), std::back_inserter(all));
  for (const std::string& name : plan.chosen) {
    chosen_.push_back(static_cast<std::size_t>(std::ranges::find(all, name) - all.begin()));
  }
}

bool SinkWriter::copies(std::string_view syntax, std::span<const std::string> columns) const {
  return chosen_.empty() && !syntax.empty() && syntax == sink_->syntax() && sink_->copies(columns);
}

/// A column of the shape that the sink has no place for, or null.
const std::string* SinkWriter::lost_column(const Shape& shape) const {
  if (!chosen_.empty() || copies(shape.syntax, shape.columns)) return nullptr;
  for (const std::string& name : shape.columns) {
    if (!is_private(name) && std::ranges::count(columns_, name) == 0) return &name;
  }
  return nullptr;
}

void SinkWriter::check_held(Working& working) const {
  std::vector<const std::string*> lost;
  lost.reserve(shapes_->size());
  for (std::uint32_t id = 0; id < shapes_->size(); ++id) {
    lost.push_back(lost_column((*shapes_)[id]));
  }
  if (std::ranges::count(lost, nullptr) == std::ssize(lost)) return;
  working.cold.load_waiting(false);
  for (const Holds* holds : working.tables.held()) {
    for (Slot slot = 0; slot < working.tables.index().size(); ++slot) {
      const Hold& hold = (*holds)[slot];
      for (std::size_t i = 0; i < hold.size(); ++i) {
        const Shape& shape = (*shapes_)[Record::read(record_in(hold.row(i))).shape];
        if (lost[shape.id] == nullptr) continue;
        throw UsageError(fmt::format(
            "rows from {} are held, and their column {} would be lost in {}. Drain them first, by "
            "running that input again without --keep-open",
            shape.origin.name, quote(*lost[shape.id]), sink_->name()));
      }
    }
  }
}

void SinkWriter::write(const Flow& flow, const Arrivals& arrivals, std::string_view syntax) {
  if (flow.records != nullptr) {
    write_records(flow);
    return;
  }
  const std::span<const std::uint32_t> rows{flow.causes, flow.size};
  raw_.clear();
  cells_.clear();
  std::vector<OwnedColumn> gathered;
  if (!arrivals.raw.empty() && copies(syntax, columns_)) {
    for (const std::uint32_t row : rows) raw_.push_back(arrivals.raw[row]);
  } else if (counts_from(rows, rows.front())) {
    for (const Column& column : arrivals.cells) {
      cells_.push_back(column.slice(rows.front(), rows.size()));
    }
  } else {
    for (const Column& column : arrivals.cells) {
      OwnedColumn& own = gathered.emplace_back(column.type());
      if (chosen_.empty() || std::ranges::count(chosen_, gathered.size() - 1) > 0) {
        own.append(column, rows);
      }
    }
  }
  send(flow, 0, flow.size, gathered);
}

void SinkWriter::write_records(const Flow& flow) {
  const Shape* shape = nullptr;
  bool copies_shape = false;
  const auto text_to_copy = [&](std::size_t row) {
    const Record record = Record::read(flow.records[row]);
    if (shape == nullptr || shape->id != record.shape) {
      shape = &(*shapes_)[record.shape];
      copies_shape = copies(shape->syntax, shape->columns);
    }
    return copies_shape ? record.raw : std::string_view{};
  };
  for (std::size_t begin = 0, end = 0; begin < flow.size; begin = end) {
    raw_.clear();
    cells_.clear();
    for (; end < flow.size; ++end) {
      const std::string_view text = text_to_copy(end);
      if (end > begin && text.empty() != raw_.empty()) break;
      if (!text.empty()) raw_.push_back(text);
    }
    const std::span<const std::string_view> records{flow.records + begin, end - begin};
    send(
        flow, begin, end - begin,
        raw_.empty() ? columns_of(records, columns_, *shapes_, false) : std::vector<OwnedColumn>{});
  }
}

void SinkWriter::name_keys(std::span<const Slot> slots) {
  keys_.clear();
  key_texts_.clear();
  KeyIndex::Digits digits{};
  for (const Slot slot : slots) {
    keys_.push_back(plan_->key.size() == 1
                        ? key_texts_.keep(tables_->index().text(slot, digits))
                        : key_texts_.keep(Value::strings(tables_->key(slot)).json()));
  }
}

/// Sends `raw_` or `cells_`, or else `cells`, with the rows' added lanes.
void SinkWriter::send(const Flow& flow, std::size_t begin, std::size_t count,
                      std::span<const OwnedColumn> cells) {
  for (const OwnedColumn& column : cells) cells_.push_back(column.view());
  const std::size_t own = cells_.size();
  for (const Column& lane : std::span{flow.lanes}.subspan(plan_->read_lanes)) {
    cells_.push_back(lane.slice(begin, count));
  }
  if (sink_->wants_keys() && !plan_->key.empty()) name_keys({flow.slots + begin, count});
  const auto refuse = [&](std::size_t row, std::string_view text, const std::string& reason) {
    refuse_(flow, begin + row, text, reason);
  };
  if (chosen_.empty()) {
    sink_->write({count, raw_, std::span{cells_}.first(own), std::span{cells_}.subspan(own), keys_,
                  std::ref(refuse)});
    return;
  }
  std::vector<Column> picked;
  picked.reserve(chosen_.size());
  for (const std::size_t place : chosen_) picked.push_back(cells_[place]);
  sink_->write({.rows = count, .cells = picked, .keys = keys_, .refuse = std::ref(refuse)});
}

}  // namespace stillwell::detail
