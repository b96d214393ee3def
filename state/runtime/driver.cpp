#include "state/runtime/driver.hpp"

#include <algorithm>

namespace stillwell::detail {

Driver::Driver(PipelineImpl& pipeline, std::string name, OnFault without_rejects)
    : pipeline_(&pipeline),
      working_(&pipeline.working()),
      on_fault_(pipeline.rejects().sink() != nullptr ? OnFault::Reject : without_rejects),
      default_origin_{std::move(name)} {}

const Origin& Driver::origin_of(std::size_t row) const {
  const std::span origins = metadata_->origins;
  return origins.empty() ? default_origin_ : *origins[origins.size() == 1 ? 0 : row];
}

void Driver::set_input(const Frame& frame, const Rows& metadata, bool stores_rows) {
  frame_ = &frame;
  metadata_ = &metadata;
  needs_cells_ |= stores_rows;
  schemas_.clear();
  // A window's timer keeps the key cells of a row.
  const bool needs_schemas = stores_rows || pipeline_->plan().has_timers;
  for (std::size_t i = 0; needs_schemas && i < std::max<std::size_t>(metadata.origins.size(), 1);
       ++i) {
    const bool is_same = i > 0 && &origin_of(i) == &origin_of(i - 1);
    schemas_.push_back(is_same ? schemas_.back()
                               : &working_->schemas.intern(origin_of(i), metadata.syntax,
                                                           frame.names(), frame.notes()));
  }
}

std::optional<Fault> Driver::process_rows(std::size_t first, std::size_t count) {
  first_row_ = first;
  const TypedRows& typed = pipeline_->binder().read(*frame_, first, count, metadata_->malformed,
                                                    working_->time_scale, metadata_->origins);
  cells_.clear();
  for (std::size_t i = 0; needs_cells_ && i < frame_->names().size(); ++i) {
    cells_.push_back(frame_->read_whole(i, first, count));
  }
  input_ = {&typed, cells_, metadata_->raw, metadata_->lines, schemas_};

  const auto stop = [](KeyLookahead* lookahead) { lookahead->stop(); };
  const std::unique_ptr<KeyLookahead, decltype(stop)> lookahead{&working_->tables.lookahead()};
  if (!working_->owned) lookahead->start(typed.keys, pipeline_->router().threads());

  // The engine gets each run of good rows. The row that ends a run is bad, or is a duplicate.
  std::span<const Problem> problems = typed.problems;
  for (rows_done_ = 0; rows_done_ < count; ++rows_done_) {
    const std::size_t bad = problems.empty() ? count : problems.front().row;
    const std::size_t end = find_duplicate(first + rows_done_, first + bad) - first;
    auto fault = pipeline_->engine().process(input_, rows_done_, end, *this, on_fault_);
    rows_done_ = fault ? fault->cause : end;
    if (fault || end == count) return fault;
    if (!answer_duplicate(first + end)) {
      Fault bad_row{static_cast<std::uint32_t>(end), problems.front()};
      if (on_fault_ != OnFault::Reject) return bad_row;
      reject(bad_row, working_->progress.sequence++);
    }
    if (end == bad) problems = problems.subspan(1);
  }
  return std::nullopt;
}

RowLocation Driver::locate(const Fault& fault, std::uint64_t sequence) {
  if (!fault.record.empty()) {
    const Record record = Record::read(fault.record);
    const RowSchema& schema = working_->schemas[record.schema];
    const std::vector<std::size_t>& key = pipeline_->plan().key;
    return {schema.origin.name, record.line, text_of(record, schema),
            key.size() == 1 ? text_of(record.cell(schema.places[key.front()])) : ""};
  }
  const std::size_t row = fault.cause;
  return {
      origin_of(row).name, input_.line(row, sequence),
      metadata_->raw.empty() ? frame_->text(first_row_ + row) : std::string{metadata_->raw[row]},
      metadata_->keys.empty() ? "" : std::string{metadata_->keys[row]}};
}

void Driver::reject(const Fault& fault, std::uint64_t sequence) {
  attach_sinks();
  pipeline_->rejects().write(locate(fault, sequence), fault);
}

void Driver::raise(const Fault& fault, const std::string& message) {
  if (fault.is_interrupt) std::rethrow_exception(fault.thrown);
  const bool is_held = fault.origin != RowOrigin{};
  const std::string whole =
      is_held ? message +
                    ". That row is already buffered in the job's state, so only rejects get past it"
              : message;
  if (fault.thrown) throw HandlerError(whole, fault.thrown, is_held);
  throw BadRowError(whole, is_held);
}

}  // namespace stillwell::detail
