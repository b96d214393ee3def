#include "io/reading/file_reader.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "io/decode/converters.hpp"
#include "io/formats/columns.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

FileReader::FileReader(const std::string& path, std::optional<Format> format, FileStyle style)
    : input_(path, style.dialect.encoding),
      origin_{input_.name()},
      format_(format),
      style_(std::move(style)) {
  rows_.origins = {&origins_, 1};
  hints_.quoting = style_.csv.quoting = quoting_of(style_.dialect);
  hints_.column_names = style_.dialect.column_names;
  hints_.missing = style_.dialect.missing;
}

void FileReader::expect(const ReadContext& context) {
  hints_.wanted = context.reads;
  hints_.typed = context.numbers;
  if (!context.time.empty()) hints_.typed.push_back(context.time);
  if (!style_.csv.skips_empty) style_.csv.skips_empty = context.needs_cells;
}

void FileReader::inherit(const InputPosition& before) {
  if (before.format == format_name(Format::Jsonl)) return;
  hints_.inherited = {before.columns, FileStyle::decode(before.style).csv};
}

bool FileReader::resume(const InputPosition& position) {
  tail_ = position.tail;
  if (position.rows == 0) return true;
  if (format_ && format_name(*format_) != position.format) {
    throw UsageError(fmt::format("{} was being read as {}, not {}", input_.name(), position.format,
                                 format_name(*format_)));
  }
  const bool was_transcoded = position.text.length > 0;
  before_ = was_transcoded ? position.text : position.taken;
  if (!was_transcoded && !style_.dialect.encoding.empty()) {
    if (!position.taken.starts(input_.file())) return false;
    input_.replay({recoded_length(position.taken.length), position.line});
    before_ = input_.prefix(input_.place().offset);
  } else if (was_transcoded) {
    input_.replay({before_.length, position.line});
  } else {
    input_.seek({before_.length, position.line});
  }
  if (input_.place().offset != before_.length || input_.prefix(before_.length) != before_) {
    return false;
  }
  is_last_row_open_ = input_.is_mid_line();
  format_ = parse_format(position.format);
  match_column_names(columns_.emplace(position.columns), hints_.wanted);
  lead_ = position.lead;
  first_line_ = position.line;
  rows_before_ = position.rows;
  return true;
}

/// The decoded length of the first `bytes` bytes, for an encoding set after they were committed.
std::uint64_t FileReader::recoded_length(std::uint64_t bytes) const {
  constexpr std::size_t kBlock = std::size_t{64} << 10;
  const std::unique_ptr<Converter> converter = recoder(style_.dialect.encoding);
  std::string text(4 * kBlock, '\0');
  std::uint64_t length = 0;
  for (std::uint64_t done = 0; done < bytes;) {
    const std::string block =
        input_.file().read_at(done, std::min<std::uint64_t>(kBlock, bytes - done));
    std::string_view left = block;
    length += converter->convert(left, text);
    if (left.size() == block.size()) break;
    done += block.size() - left.size();
  }
  return length;
}

/// Handles a committed last row that ended at EOF without a line end. If the row has since grown,
/// it is read again and rejected. Returns false while no text follows the row.
bool FileReader::check_last_row() {
  if (input_.pending().empty() && !input_.ended()) input_.fill(kPollInterval);
  if (input_.pending().empty()) return false;
  is_last_row_open_ = false;
  if (input_.pending().find_first_of("\r\n") != 0) committed_row_ = input_.reopen_line();
  return true;
}

std::optional<Format> FileReader::format() {
  if (!format_) format_ = format_by_content(input_);
  return format_;
}

const std::vector<std::string>* FileReader::columns(const ReadContext& context) {
  if (!columns_ && format() == Format::Jsonl) {
    std::vector<std::string> names;
    parser_ = jsonl_parser(input_, context, names);
    if (parser_) match_column_names(columns_.emplace(std::move(names)), hints_.wanted);
  } else if (!columns_ && format_) {
    read_header();
  }
  if (columns_) return &*columns_;
  caught_up_ = true;
  tail_ = input_.skip_blank_lines() || input_.is_detecting_format();
  return nullptr;
}

void FileReader::read_header() {
  hints_.delimiters = delimiter_of(style_.dialect);
  if (style_.dialect.delimiter.empty()) {
    hints_.delimiters = style_.dialect.decimal == "," ? ";,\t|" : ",;\t|";
    if (format_ == Format::Tsv) hints_.delimiters = "\t,;|";
  }
  std::optional<CsvHeader> header = find_header(input_, hints_);
  if (!header) return;
  style_.csv.delimiter = header->style.delimiter;
  style_.csv.padded = header->style.padded;
  style_.dialect.delimiter =
      style_.csv.delimiter == kWhitespace ? "whitespace" : std::string{style_.csv.delimiter};
  if (header->has_quotes) {
    style_.dialect.quoting = "standard";
    style_.csv.quoting = Quoting::Standard;
  }
  match_column_names(columns_.emplace(std::move(header->names)), hints_.wanted);
  if (!header->units.empty()) {
    warnings_.push_back("the units below its header were skipped: " + quote(header->units));
  }
  if (header->title.empty()) return;
  warnings_.push_back(fmt::format("the lines above its header were skipped. The first is {}",
                                  quote(header->title)));
}

/// Visits the file's batches using a second reader, which does no locale inference.
void FileReader::scan(const BatchLayout& layout,
                      const std::function<bool(const Batch&)>& visit) const {
  FileReader scanner{input_.name(), format_, style_};
  if (scanner.input_.file().identity() != input_.file().identity()) return;
  scanner.hints_ = hints_;
  scanner.input_.set_growing(input_.growing());
  try {
    for (const Rows* rows = &scanner.read(layout); rows->cells.rows() > 0 && visit(rows->cells);) {
      rows = &scanner.read(layout);
    }
  } catch (const InputError&) {
    return;  // The main reader reports the error when it reaches the same offset.
  }
}

void FileReader::prepare(const BatchLayout& layout, const std::vector<std::string>& own) {
  // JSON names its fields in each row, so it is parsed straight into the source's columns.
  const bool is_json = format_ == Format::Jsonl;
  const std::vector<std::string>& parsed = is_json ? layout.columns : own;
  std::vector<std::string> united = layout.columns;
  const std::vector<std::size_t> places = union_columns(united, parsed);
  if (united.size() > layout.columns.size()) extra_column_ = united[layout.columns.size()];
  places_.resize(united.size());
  for (std::size_t i = 0; i < places.size(); ++i) places_[places[i]] = i;

  origin_.untyped = !is_json;
  const bool is_usual = is_json || (style_.csv.delimiter == (format_ == Format::Tsv ? '\t' : ',') &&
                                    !style_.csv.padded && style_.csv.quoting != Quoting::None);
  if (format_ && is_usual && parsed == layout.columns) rows_.syntax = format_name(*format_);
  ReadContext context = layout.context;
  context.every_column |= rows_.syntax.empty() || rows_.syntax != layout.syntax;
  const bool keeps_all = context.every_column || context.whole_rows;
  const std::size_t kept =
      std::max<std::size_t>(keeps_all ? united.size() : context.reads.size(), 1);
  constexpr std::size_t kBatchRows = 2048;
  constexpr std::size_t kBatchCells = std::size_t{1} << 20;  // Limits batches of very wide files.
  blank_.resize(std::clamp<std::size_t>(kBatchCells / kept, 1, kBatchRows));
  nulls_.resize(blank_.size(), CellKind::Null);
  for (const std::string& column : parsed) {
    const bool is_read = keeps_all || std::ranges::count(context.reads, column) > 0;
    const bool is_time = is_read && column == context.time;
    const bool is_number = is_read && std::ranges::count(context.numbers, column) > 0;
    table_.texts.emplace_back(is_read ? blank_.size() : 0);
    table_.numbers.emplace_back(is_number || is_time ? blank_.size() : 0);
    table_.times.emplace_back(is_time ? blank_.size() : 0);
  }
  table_.kinds.resize(parsed.size());
  if (!parser_) parser_ = is_json ? jsonl_parser() : csv_parser(style_.csv);
  parser_->prepare(parsed, context, table_);

  LocaleInference::Setup setup{parsed, style_.dialect, style_.locale, {}};
  if (input_.replayable()) {
    setup.scan = [this,
                  plain = BatchLayout{parsed, ReadContext::reading(context.reads), layout.syntax}](
                     const auto& visit) { scan(plain, visit); };
  }
  locale_.emplace(std::move(setup), context);
  ahead_ = std::make_unique<ReadAhead>(input_, *parser_, table_);
}

Rows& FileReader::read(const BatchLayout& layout) {
  begin_batch();
  if (is_last_row_open_ && !check_last_row()) {
    caught_up_ = true;
    return rows_;
  }
  if (!ahead_) {
    const std::vector<std::string>* const own = columns({});
    if (own == nullptr) return rows_;
    prepare(layout, *own);
  }
  ahead_->begin_batch(layout.context.threads, !stopped_);
  do {
    add_available_rows();
  } while (raw_.empty() && !input_.ended() && !stopped_ && input_.fill(kPollInterval));
  caught_up_ = raw_.empty();
  if (caught_up_ && input_.ended()) input_.check_row_length();
  rows_.backlog = !caught_up_ && ahead_->next() != nullptr;

  // Once set, `tail_` is cleared only when the whole file has been consumed.
  if (caught_up_ || (input_.growing() && !rows_.backlog && !tail_)) {
    tail_ = input_.skip_blank_lines() || input_.is_detecting_format();
  }
  finish_batch(layout);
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

void FileReader::add_available_rows() {
  while (raw_.size() < blank_.size() && !ahead_->is_batch_full()) {
    const ReadAhead::Run* const run = ahead_->next();
    if (run == nullptr) return;
    if (extra_column_) {
      throw InputError(
          fmt::format("{} has the column {}, which the files at the start of this run did not "
                      "have, so it would be lost. Run again to include it, with a new output if "
                      "that has a header",
                      input_.name(), quote(*extra_column_)));
    }
    const std::size_t count =
        std::min(run->segment->rows() - run->first, blank_.size() - raw_.size());
    append(*run, count);
    ahead_->consume(count);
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
  copy_columns(segment.table.numbers, table_.numbers);
  copy_columns(segment.table.times, table_.times);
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
  for (const FieldOccurrence& occurrence : segment.table.occurrences) {
    if (is_taken(occurrence.row)) parser_->note(occurrence);
  }
}

void FileReader::finish_batch(const BatchLayout& layout) {
  if (rows_before_ == 0 && !raw_.empty() && input_.replayable()) {
    lead_ = input_.prefix(end_of_row(0).offset);
  }
  if (locale_) {
    locale_->apply(table_, raw_.size(), rows_before_, rows_.malformed);
    origin_.dates = locale_->dates();
  }
  if (committed_row_ && !raw_.empty()) {
    std::erase_if(rows_.malformed, [](const Problem& problem) { return problem.row == 0; });
    rows_.malformed.insert(
        rows_.malformed.begin(),
        {0,
         fmt::format("this row had no line end when it was committed, and has grown since. It was "
                     "counted as {}. Give --keep-open while a file is still being written",
                     quote(*committed_row_))});
    committed_row_.reset();
  }
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    rows_.cells.add(layout.columns[i], cells_of(places_[i]).slice(0, raw_.size()));
  }
  rows_.raw = raw_;
  rows_.lines = lines_;
}

Column FileReader::cells_of(std::optional<std::size_t> place) const {
  using Texts = std::span<const std::string_view>;
  if (!place) return {Texts{blank_}, nulls_.data()};
  const auto if_any = [&](const auto& columns) {
    return columns[*place].empty() ? nullptr : columns[*place].data();
  };
  return {Texts{table_.texts[*place].empty() ? blank_ : table_.texts[*place]}, if_any(table_.kinds),
          if_any(table_.numbers), if_any(table_.times)};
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
  position.text = {};
  if (input_.is_transcoded() && position.rows > 0) {
    // Record the whole file as consumed only if no rows remain.
    const bool is_done = caught_up_ && !tail_ && input_.ended();
    position.text =
        std::exchange(position.taken, is_done ? Prefix::of(input_.file(), input_.file_bytes_read())
                                              : input_.file_head(1));
  }
  position.line = rows == 0 ? first_line_ : end_of_row(rows - 1).line;
  position.lead = position.rows == 0 ? Prefix{} : lead_;
  position.tail = tail_;
  if (format_) position.format = format_name(*format_);
  if (columns_) position.columns = *columns_;
  FileStyle style = style_;
  if (locale_) style.locale = locale_->inferred(position.rows);
  position.style = position.rows == 0 ? Value{} : style.encode();
}

std::vector<std::string> FileReader::warnings() const {
  std::vector<std::string> warnings = parser_ ? parser_->warnings() : std::vector<std::string>{};
  std::ranges::copy(warnings_, std::back_inserter(warnings));
  for (std::string& warning : warnings) warning = fmt::format("{}: {}", input_.name(), warning);
  return warnings;
}

}  // namespace stillwell::detail
