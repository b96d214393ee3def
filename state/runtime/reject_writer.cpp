#include "state/runtime/reject_writer.hpp"

#include <algorithm>
#include <array>

#include "state/format/escapes.hpp"

namespace stillwell::detail {

bool RejectWriter::open(std::function<bool()> keep_waiting) const {
  if (!sink_) return true;
  Layout layout{.columns = reject_columns(),
                .durable = is_durable_,
                .is_rejects = true,
                .keep_waiting = std::move(keep_waiting)};
  for (const std::string& name : layout.columns) {
    layout.types.push_back({name == "line" ? OutputType::Integer : OutputType::Text});
  }
  return sink_->open(working_->positions, layout);
}

void RejectWriter::write(const RowLocation& location, const Fault& fault) {
  const Problem& problem = fault.problem;
  const std::string source = json::readable(location.source);
  const std::string value = json::readable(problem.value);
  const std::string row = json::readable(location.row);
  const std::array<Cell, 6> cells{source, location.line,  problem.column,
                                  value,  problem.reason, row};
  std::array<Column, cells.size()> columns;
  std::ranges::transform(cells, columns.begin(), column_of);
  const std::string_view key = location.key;
  sink_->write({.rows = 1, .cells = columns, .keys = {&key, key.empty() ? 0U : 1U}});
  ++working_->progress.counters.rows_rejected;
  if (fault.is_late) ++working_->progress.counters.rows_late;
  if (is_durable_) working_->rejects.add(cells);
}

}  // namespace stillwell::detail
