#include "io/file_reader.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "io/columns.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

constexpr std::size_t kBatchRows = 2048;
/// Fewer rows to a batch keep a very wide file within this many cells.
constexpr std::size_t kBatchCells = std::size_t{1} << 20;

}  // namespace

FileReader::FileReader(const std::string& path, std::optional<Format> format)
    : input_(path), origin_{input_.name()}, format_(format) {
  rows_.origins = {&origins_, 1};
}

bool FileReader::resume(const InputPosition& position) {
  tail_ = position.tail;
  if (position.rows == 0) return true;
  if (format_ && format_name(*format_) != position.format) {
    throw UsageError(fmt::format("{} was being read as {}, not {}", input_.name(), position.format,
                                 format_name(*format_)));
  }
  input_.seek({position.taken.length, position.line});
  if (input_.prefix(position.taken.length) != position.taken) return false;
  check_row_ended(position);
  format_ = parse_format(position.format);
  columns_ = position.columns;
  lead_ = position.lead;
  before_ = position.taken;
  first_line_ = position.line;
  rows_before_ = position.rows;
  return true;
}

/// The end of a finished file ends its last row. What is added later must not go on with that row.
void FileReader::check_row_ended(const InputPosition& position) const {
  const std::string seam = input_.file().read_at(position.taken.length - 1, 2);
  if (seam.size() < 2 || seam[0] == '\n' || seam[1] == '\n' || seam[1] == '\r') return;
  input_.fail(fmt::format(
      "this row had no line end when it was committed, and has grown since. Put a line end after "
      "the file's first {} bytes to go on, or start again with a new store",
      position.taken.length));
}

std::optional<Format> FileReader::format() {
  if (!format_) format_ = format_by_content(input_);
  return format_;
}

const std::vector<std::string>* FileReader::columns(const Demand& demand) {
  if (const std::optional<Format> known = format(); known && !parser_) {
    parser_ = make_parser(*known);
  }
  if (parser_ && !columns_) {
    columns_ = parser_->discover(input_, demand);
    // A writer whose file was cut under it does not know that it should repeat its header.
    if (columns_ && format_ != Format::Jsonl && columns_->size() == inherited_.size() &&
        std::ranges::find_first_of(*columns_, inherited_) == columns_->end()) {
      columns_ = inherited_;
      input_.seek({});
    }
  }
  if (columns_) return &*columns_;
  caught_up_ = true;
  tail_ = input_.skip_blank_lines();
  return nullptr;
}

void FileReader::prepare(const BatchForm& form, const std::vector<std::string>& own) {
  // JSON names its fields in each row, so it is parsed straight into the source's columns.
  const bool is_json = format_ == Format::Jsonl;
  const std::vector<std::string>& parsed = is_json ? form.columns : own;
  std::vector<std::string> united = form.columns;
  const std::vector<std::size_t> places = unite(united, parsed);
  if (united.size() > form.columns.size()) surplus_ = united[form.columns.size()];
  places_.resize(united.size());
  for (std::size_t i = 0; i < places.size(); ++i) places_[places[i]] = i;

  origin_.untyped = !is_json;
  if (format_ && parsed == form.columns) rows_.syntax = format_name(*format_);
  Demand demand = form.demand;
  demand.every_column |= rows_.syntax.empty() || rows_.syntax != form.syntax;
  const bool keeps_all = demand.every_column || demand.whole_rows;
  const std::size_t kept =
      std::max<std::size_t>(keeps_all ? united.size() : demand.reads.size(), 1);
  blank_.resize(std::clamp<std::size_t>(kBatchCells / kept, 1, kBatchRows));
  nulls_.resize(blank_.size(), CellKind::Null);
  for (const std::string& column : parsed) {
    const bool is_read = keeps_all || std::ranges::count(demand.reads, column) > 0;
    table_.texts.emplace_back(is_read ? blank_.size() : 0);
  }
  table_.kinds.resize(parsed.size());
  parser_->prepare(parsed, demand, table_);
  ahead_ = std::make_unique<ReadAhead>(input_, *parser_, table_);
}

Rows& FileReader::read(const BatchForm& form) {
  begin_batch();
  if (!ahead_) {
    const std::vector<std::string>* const own = columns({});
    if (own == nullptr) return rows_;
    prepare(form, *own);
  }
  ahead_->begin_batch(form.demand.crew, !stopped_);
  do {
    gather();
  } while (raw_.empty() && !input_.ended() && !stopped_ && input_.fill(kPatience));
  caught_up_ = raw_.empty();
  if (caught_up_ && input_.ended()) input_.check_row_length();
  rows_.backlog = !caught_up_ && ahead_->next() != nullptr;

  // Once a line has been left, that is forgotten only when all of the file has been taken.
  if (caught_up_ || (input_.growing() && !rows_.backlog && !tail_)) {
    tail_ = input_.skip_blank_lines();
  }
  finish_batch(form);
  return rows_;
}

void FileReader::begin_batch() {
  if (!raw_.empty() && input_.replayable()) {
    const TextInput::Place end = end_of_row(raw_.size() - 1);
    before_ = input_.prefix(end.offset);
    first_line_ = end.line;
    rows_before_ += static_cast<std::int64_t>(raw_.size());
  }
  runs_.clear();
  raw_.clear();
  lines_.clear();
  rows_.cells = {};
  rows_.malformed.clear();
  rows_.backlog = false;
}

/// Takes as many rows as are at hand, and fit.
void FileReader::gather() {
  while (raw_.size() < blank_.size() && !ahead_->is_batch_full()) {
    const ReadAhead::Run* const run = ahead_->next();
    if (run == nullptr) return;
    if (surplus_) {
      throw InputError(
          fmt::format("{} has the column {}, which the files at the start of this run did not "
                      "have, so it would be lost. Run again to take it in, with a new output if "
                      "that has a header",
                      input_.name(), quote(*surplus_)));
    }
    const std::size_t count =
        std::min(run->segment->rows() - run->first, blank_.size() - raw_.size());
    append(*run, count);
    ahead_->take(count);
  }
}

void FileReader::append(const ReadAhead::Run& run, std::size_t count) {
  const Segment& segment = *run.segment;
  const std::size_t at = raw_.size();
  const auto part = [&](const auto& all) { return std::span{all}.subspan(run.first, count); };
  const auto copy_columns = [&](const auto& from, auto& to) {
    for (std::size_t i = 0; i < to.size(); ++i) {
      if (!to[i].empty()) std::ranges::copy(part(from[i]), &to[i][at]);
    }
  };
  copy_columns(segment.table.texts, table_.texts);
  copy_columns(segment.table.kinds, table_.kinds);
  raw_.insert(raw_.end(), part(segment.raw).begin(), part(segment.raw).end());
  lines_.resize(at + count);
  std::ranges::transform(part(segment.lines), &lines_[at],
                         [first = run.start.line](std::int64_t line) { return first + line; });
  runs_.emplace_back(run, count);

  const auto is_taken = [&](std::size_t row) {
    return row >= run.first && row < run.first + count;
  };
  for (const Problem& problem : segment.malformed) {
    if (is_taken(problem.row)) rows_.malformed.emplace_back(problem).row += at - run.first;
  }
  for (const Sighting& sighting : segment.table.sightings) {
    if (is_taken(sighting.row)) parser_->note(sighting);
  }
}

void FileReader::finish_batch(const BatchForm& form) {
  if (rows_before_ == 0 && !raw_.empty() && input_.replayable()) {
    lead_ = input_.prefix(end_of_row(0).offset);
  }
  for (std::size_t i = 0; i < form.columns.size(); ++i) {
    std::span<const std::string_view> texts = blank_;
    const CellKind* kinds = nulls_.data();
    if (const std::optional<std::size_t> place = places_[i]) {
      if (!table_.texts[*place].empty()) texts = table_.texts[*place];
      kinds = table_.kinds[*place].empty() ? nullptr : table_.kinds[*place].data();
    }
    rows_.cells.add(form.columns[i], Column{texts.first(raw_.size()), kinds});
  }
  rows_.raw = raw_;
  rows_.lines = lines_;
}

TextInput::Place FileReader::end_of_row(std::size_t row) const {
  auto part = runs_.begin();
  for (; row >= part->second; ++part) row -= part->second;
  const ReadAhead::Run& run = part->first;
  return run.in_input(run.segment->ends[run.first + row]);
}

void FileReader::advance(InputPosition& position, std::size_t rows) const {
  rows = std::min(rows, raw_.size());
  position.rows = rows_before_ + static_cast<std::int64_t>(rows);
  position.taken = rows == 0 ? before_ : input_.prefix(end_of_row(rows - 1).offset);
  position.line = rows == 0 ? first_line_ : end_of_row(rows - 1).line;
  position.lead = position.rows == 0 ? Prefix{} : lead_;
  position.tail = tail_;
  if (format_) position.format = format_name(*format_);
  if (columns_) position.columns = *columns_;
}

std::vector<std::string> FileReader::warnings() const {
  std::vector<std::string> warnings = parser_ ? parser_->warnings() : std::vector<std::string>{};
  for (std::string& warning : warnings) warning = fmt::format("{}: {}", input_.name(), warning);
  return warnings;
}

}  // namespace stillwell::detail
