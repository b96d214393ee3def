#include "io/connect/merge_input.hpp"

#include <algorithm>
#include <cmath>

#include "io/formats/columns.hpp"

namespace stillwell::detail {

MergeBatch::MergeBatch(const Rows& from, const std::vector<std::string>& columns,
                       const Origin& origin, bool keeps_nan)
    : rows(&from),
      size(from.cells.rows()),
      syntax(from.raw.empty() ? std::string_view{} : from.syntax),
      problems(from.malformed),
      origin_(&origin),
      keeps_nan_(keeps_nan) {
  std::vector<std::string> united = columns;
  const std::vector<std::size_t> places = union_columns(united, from.cells.names());
  TextColumn& absent = columns_.emplace_back();
  absent.texts.resize(size);
  absent.kinds.resize(size, CellKind::Null);
  cells.assign(united.size(), absent.view());
  for (std::size_t i = 0; i < places.size(); ++i) {
    cells[places[i]] = as_text(from.cells.read(i, 0, size));
  }
}

/// Converts a column to text, which round-trips exactly. Sources may disagree on a column's type.
Column MergeBatch::as_text(const Column& column) {
  if (std::holds_alternative<std::span<const std::string_view>>(column.cells)) return column;
  const bool is_time = std::holds_alternative<std::span<const Time>>(column.cells);
  const CellKind kind = is_time ? CellKind::Plain : CellKind::Literal;
  Buffer& bytes = formatted_.emplace_back();
  TextColumn& text = columns_.emplace_back();
  const auto* const numbers = std::get_if<std::span<const double>>(&column.cells);
  std::vector<std::size_t> ends;
  for (std::size_t row = 0; row < column.size(); ++row) {
    column.append_text(bytes, row);
    // Only a typed source tells NaN from null.
    if (numbers != nullptr && std::isnan((*numbers)[row]) && keeps_nan_ &&
        column.kind(row) != CellKind::Null) {
      bytes.append("nan");
    }
    ends.push_back(bytes.size());
  }
  for (std::size_t begin = 0; const std::size_t end : ends) {
    text.texts.push_back(bytes.view().substr(begin, end - begin));
    text.kinds.push_back(begin == end ? CellKind::Null : kind);
    begin = end;
  }
  return text.view();
}

void MergeBatch::detach() {
  for (Column& column : cells) {
    const auto texts = std::get<std::span<const std::string_view>>(column.cells);
    TextColumn& own = columns_.emplace_back();
    own.texts.resize(size);
    own.kinds.resize(size);
    for (std::size_t row = next; row < size; ++row) {
      own.texts[row] = text_.keep(texts[row]);
      own.kinds[row] = column.kind(row);
    }
    column = own.view();
  }
  raw_.resize(size);
  keys_.resize(rows->keys.size());
  origins_.resize(size);
  lines_.assign(rows->lines.begin(), rows->lines.end());
  for (std::size_t row = next; row < size; ++row) {
    raw_[row] = rows->raw.empty() ? text_.keep(rows->cells.text(row)) : text_.keep(rows->raw[row]);
    if (!keys_.empty()) keys_[row] = text_.keep(rows->keys[row]);
    if (row == next || origin(row) != origin(row - 1)) own_origins_.push_back(*origin(row));
    origins_[row] = &own_origins_.back();
  }
  copy_.raw = raw_;
  copy_.keys = keys_;
  copy_.lines = lines_;
  copy_.origins = origins_;
  rows = &copy_;
}

void MarkLedger::refresh(const Positions& positions) {
  for (const auto& [name, position] : positions.all()) {
    if (!writers_.contains(name)) positions_.set(name, position);
  }
  positions_.take_changed();
}

Positions::Map MarkLedger::mark(Source& source, std::size_t rows) {
  source.mark(rows, positions_);
  Positions::Map changes;
  for (const std::string& name : positions_.take_changed()) {
    writers_[name] = &source;
    changes.emplace(name, positions_.all().at(name));
  }
  return changes;
}

void MergeInput::reset(bool is_replayable) {
  is_exhausted = false;
  if (!is_replayable) return;
  batches_.clear();
  times = TimeQueue{};
  marks_.clear();
  fetched_ = fetched_before_ = taken_ = taken_before_ = 0;
  source_has_backlog_ = is_marked_ahead_ = false;
}

void MergeInput::read(const std::vector<std::string>& columns, ReadContext& context) {
  if (!batches_.empty()) batches_.pop_front();
  if (batches_.empty() && !is_exhausted) fetch(columns, context);
  ended = batches_.empty() && is_exhausted;
  if (has_row()) {
    quiet_since.reset();
  } else if (!quiet_since) {
    quiet_since = last_poll;
  }
}

bool MergeInput::read_ahead(const std::vector<std::string>& columns, ReadContext& context,
                            MarkLedger& ledger) {
  if (MergeBatch& last = batches_.back(); !last.is_detached()) {
    is_marked_ahead_ = true;
    for (std::size_t rows = last.next; rows <= last.size; ++rows) {
      marks_.emplace_back(fetched_before_ + rows, ledger.mark(*source, rows));
    }
    last.detach();
  }
  return fetch(columns, context) || !times.has_backlog;
}

/// Appends the source's next batch. Returns false if it has no rows.
bool MergeInput::fetch(const std::vector<std::string>& columns, ReadContext& context) {
  fetched_before_ = fetched_;
  const Rows* const rows = source->read();
  last_poll = Clock::now();
  is_exhausted = rows == nullptr;
  if (rows != nullptr && !rows->deleted_keys.empty()) {
    throw UsageError(source->name() + " deletes keys, so it cannot be merged with other inputs");
  }
  if (rows == nullptr || rows->cells.rows() == 0) {
    source_has_backlog_ = false;
    times.has_backlog = !is_exhausted && source->withholds_rows();
    return false;
  }
  source_has_backlog_ = rows->backlog;
  times.has_backlog = true;
  fetched_ += rows->cells.rows();
  queue_times(batches_.emplace_back(*rows, columns, origin_, is_typed), columns, context);
  return true;
}

void MergeInput::queue_times(MergeBatch& added, const std::vector<std::string>& columns,
                             ReadContext& context) {
  const auto named = [&](const std::string& name) -> const Column* {
    const auto found = std::ranges::find(columns, name);
    if (name.empty() || found == columns.end()) return nullptr;
    return &added.cells[static_cast<std::size_t>(found - columns.begin())];
  };
  const Column* const time = named(context.time);
  if (time == nullptr) {
    times.push(std::vector<Time>(added.size, kNoTime));
    return;
  }
  Problems found;
  TimeScale scale{context.time_unit};
  times.push(time_reader_.read(*time, named(context.time_of_day), added.rows->origins, context,
                               scale, found));
  context.time_unit = scale.unit;
  // The engine reports bad times itself, but it resolves an ambiguous local time by row order. A
  // merge derives row order from the times, so it must reject such rows here.
  if (context.time_parser == nullptr || found.empty()) return;
  const std::string repeated = context.time_parser->repeated_time_reason();
  std::erase_if(found, [&](const Problem& problem) { return problem.reason != repeated; });
  added.problems.insert(added.problems.end(), found.begin(), found.end());
  std::ranges::sort(added.problems, {}, &Problem::row);
}

void MergeInput::mark(std::size_t rows, Positions& positions, MarkLedger* ledger) {
  const auto apply = [&](const Positions::Map& changes) {
    for (const auto& [name, position] : changes) {
      if (ledger->is_last_writer(*source, name)) positions.set(name, position);
    }
  };
  const std::size_t reached = taken_before_ + rows;
  for (; !marks_.empty() && marks_.front().first <= reached; marks_.pop_front()) {
    apply(marks_.front().second);
  }
  if (reached < fetched_before_) return;
  is_marked_ahead_ = false;
  if (ledger == nullptr) {
    source->mark(reached - fetched_before_, positions);
  } else {
    apply(ledger->mark(*source, reached - fetched_before_));
  }
}

void MergeInput::committed() const {
  if (!is_marked_ahead_) source->committed();
}

}  // namespace stillwell::detail
