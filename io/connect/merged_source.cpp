// Merges sources by always emitting the earliest of their next rows. The order depends only on the
// sources' positions, so it is the same after a restart.

#include <algorithm>
#include <deque>
#include <utility>

#include <fmt/format.h>

#include "io/files/file_source.hpp"
#include "io/formats/columns.hpp"
#include "state/job/time_parser.hpp"

namespace stillwell {
namespace detail {
namespace {

using Clock = std::chrono::steady_clock;
using Texts = std::span<const std::string_view>;

constexpr std::size_t kMergedCells = std::size_t{1} << 20;
constexpr std::size_t kMergedRows = 4096;
/// Polling a quiet input blocks, so it is polled only this often while other inputs have rows.
constexpr std::chrono::milliseconds kRecheckInterval{250};

struct TextColumn {
  std::vector<std::string_view> texts;
  std::vector<CellKind> kinds;

  [[nodiscard]] Column view() const { return {Texts{texts}, kinds.data()}; }
};

/// One of the merged sources, with the unconsumed part of its last batch.
class Input {
 public:
  explicit Input(std::unique_ptr<Source> from) : source(std::move(from)), origin_{source->name()} {}

  [[nodiscard]] bool has_row() const { return rows != nullptr && next < rows->cells.rows(); }
  /// Whether the input has been quiet for its whole timeout, so that the others need not wait.
  [[nodiscard]] bool is_idle() const {
    return timeout && quiet_since && last_poll - *quiet_since >= *timeout;
  }
  [[nodiscard]] bool needs_no_wait() const {
    return ended || has_row() || (rows != nullptr && !quiet_since && rows->backlog);
  }
  /// The next row's time, or `kNoTime` if there is no time column.
  [[nodiscard]] Time time() const { return times_ == nullptr ? kNoTime : times_[next]; }
  [[nodiscard]] const Origin* origin(std::size_t row) const {
    return rows->origins.empty() ? &origin_ : rows->origins[rows->origins.size() == 1 ? 0 : row];
  }

  void drop_batch() {
    rows = nullptr;
    next = first = malformed = 0;
    problems.clear();
  }

  /// Reads the next batch and maps it to the merged columns.
  void read(const std::vector<std::string>& columns, ReadContext& context) {
    drop_batch();
    rows = source->read();
    ended = rows == nullptr;
    if (!ended && !rows->deleted_keys.empty()) {
      throw UsageError(source->name() + " deletes keys, so it cannot be merged with other inputs");
    }
    last_poll = Clock::now();
    if (!has_row()) {
      if (!quiet_since) quiet_since = last_poll;
      return;
    }
    quiet_since.reset();
    problems = rows->malformed;
    const std::size_t count = rows->cells.rows();
    std::vector<std::string> united = columns;
    const std::vector<std::size_t> places = union_columns(united, rows->cells.names());
    absent_.texts.resize(count);
    absent_.kinds.resize(count, CellKind::Null);
    cells.assign(united.size(), absent_.view());
    formatted_.clear();
    for (std::size_t i = 0; i < places.size(); ++i) {
      cells[places[i]] = as_text(rows->cells.read(i, 0, count));
    }
    const auto named = [&](const std::string& name) -> const Column* {
      const auto found = std::ranges::find(columns, name);
      if (name.empty() || found == columns.end()) return nullptr;
      return &cells[static_cast<std::size_t>(found - columns.begin())];
    };
    const Column* const time = named(context.time);
    if (time == nullptr) return;
    const Column* const of_day = named(context.time_of_day);
    const Column column = of_day != nullptr ? joined_.join(*time, *of_day) : *time;
    Problems found;
    TimeScale scale{context.time_unit};
    times_ =
        context.time_parser != nullptr
            ? context.time_parser->read(column, context.time, rows->origins, scale, scratch_, found)
            : read_times(column, context.time, scale, scratch_, found);
    context.time_unit = scale.unit;
    // The engine reports bad times itself, but it resolves an ambiguous local time by row order. A
    // merge derives row order from the times, so it must reject such rows here.
    if (context.time_parser == nullptr || found.empty()) return;
    const std::string repeated = context.time_parser->repeated_time_reason();
    std::erase_if(found, [&](const Problem& problem) { return problem.reason != repeated; });
    problems.insert(problems.end(), found.begin(), found.end());
    std::ranges::sort(problems, {}, &Problem::row);
  }

  std::unique_ptr<Source> source;
  const Rows* rows = nullptr;
  /// The batch as text, with one entry for each merged column.
  std::vector<Column> cells;
  /// Indexes of the first row of the last merged batch, the next row, and the next of `problems`.
  std::size_t first = 0;
  std::size_t next = 0;
  std::size_t malformed = 0;
  Problems problems;
  std::int64_t emitted = 0;
  bool ended = false;
  /// How long the input may block the others while it is quiet.
  std::optional<Duration> timeout;
  std::optional<Clock::time_point> quiet_since;
  Clock::time_point last_poll;

 private:
  /// Converts a column to text, which round-trips exactly. Sources may disagree on a column's type.
  Column as_text(const Column& column) {
    if (std::holds_alternative<Texts>(column.cells)) return column;
    const bool is_time = std::holds_alternative<std::span<const Time>>(column.cells);
    const CellKind kind = is_time ? CellKind::Plain : CellKind::Literal;
    auto& [bytes, text] = formatted_.emplace_back();
    std::vector<std::size_t> ends;
    for (std::size_t row = 0; row < column.size(); ++row) {
      column.append_text(bytes, row);
      ends.push_back(bytes.size());
    }
    for (std::size_t begin = 0; const std::size_t end : ends) {
      text.texts.push_back(bytes.view().substr(begin, end - begin));
      text.kinds.push_back(begin == end ? CellKind::Null : kind);
      begin = end;
    }
    return text.view();
  }

  Origin origin_;
  TextColumn absent_;
  std::deque<std::pair<Buffer, TextColumn>> formatted_;
  const Time* times_ = nullptr;
  std::vector<Time> scratch_;
  JoinedTimes joined_;
};

class MergedSource final : public Source {
 public:
  explicit MergedSource(std::vector<std::unique_ptr<Source>> sources) {
    for (std::unique_ptr<Source>& source : sources) inputs_.emplace_back(std::move(source));
  }

  [[nodiscard]] std::string name() const override {
    std::string names = inputs_.front().source->name();
    for (std::size_t i = 1; i < inputs_.size(); ++i) names += ", " + inputs_[i].source->name();
    return names;
  }

  [[nodiscard]] std::string_view syntax() const override {
    const std::string_view first = inputs_.front().source->syntax();
    const auto agrees = [&](const Input& input) { return input.source->syntax() == first; };
    return std::ranges::all_of(inputs_, agrees) ? first : std::string_view{};
  }

  std::vector<std::string> open(const Positions& positions, const SourceContext& given) override {
    const auto context = ReadContext::of(given);
    read_context_ = context;
    order_.clear();
    if (!open_inputs(positions)) columns_.clear();
    waits_for_next_run_ = context.keep_open && !context.time.empty() && !context.idle_timeout;
    for (Input& input : inputs_) {
      input.ended |= columns_.empty();
      input.timeout = context.idle_timeout;
      // Without a time column, inputs are read in order, so an endless input would starve the rest.
      if (context.time.empty() && input.source->follows()) input.timeout = Duration{};
      waits_for_next_run_ &= !input.source->follows();
      auto* const text = dynamic_cast<TextSource*>(input.source.get());
      if (text == nullptr) continue;
      waits_for_next_run_ &= text->is_replayable();
      text->widen(columns_);
    }
    merged_.resize(columns_.size());
    return columns_;
  }

  const Rows* read() override {
    const auto start = Clock::now();
    order_.clear();
    for (Input& input : inputs_) input.first = input.next;
    for (Input& input : inputs_) {
      if (!input.ended && !input.has_row() && !input.quiet_since)
        input.read(columns_, read_context_);
    }
    const bool busy = earliest() != nullptr;
    for (Input& input : inputs_) {
      if (input.ended || !input.quiet_since || input.last_poll >= start) continue;
      if (!busy || start - input.last_poll >= kRecheckInterval) input.read(columns_, read_context_);
    }
    if (std::ranges::all_of(inputs_, &Input::ended)) return nullptr;
    pick_rows();
    if (order_.empty() && waits_for_next_run_ && std::ranges::any_of(inputs_, &Input::ended)) {
      return nullptr;
    }
    build_batch();
    rows_.backlog = !order_.empty() && std::ranges::all_of(inputs_, &Input::needs_no_wait);
    return &rows_;
  }

  void mark(std::size_t rows, Positions& positions) override {
    const auto taken = std::span{order_}.first(std::min(rows, order_.size()));
    for (std::size_t i = 0; i < opened_; ++i) {
      Input& input = inputs_[i];
      const auto count = static_cast<std::size_t>(std::ranges::count(taken, &input, &Pick::input));
      input.source->mark(input.first + count, positions);
    }
  }

  void committed() override {
    for (std::size_t i = 0; i < opened_; ++i) inputs_[i].source->committed();
  }

  [[nodiscard]] bool withholds_rows() const override {
    return order_.empty() && std::ranges::any_of(inputs_, [](const Input& input) {
             return input.has_row() || input.source->withholds_rows();
           });
  }

  bool wind_down() override {
    for (Input& input : inputs_) {
      if (!input.ended && !input.source->wind_down()) input.ended = true;
    }
    return !std::ranges::all_of(inputs_, &Input::ended);
  }

  [[nodiscard]] SourceProgress progress() const override {
    SourceProgress all{.fraction = 0, .warnings = warnings_};
    for (const Input& input : inputs_) {
      SourceProgress one = input.source->progress();
      if (all.resumed_at_line == 0) all.resumed_at_line = one.resumed_at_line;
      all.bytes_read += one.bytes_read;
      all.tombstones += one.tombstones;
      if (one.bytes_behind) all.bytes_behind = all.bytes_behind.value_or(0) + *one.bytes_behind;
      all.fraction += one.fraction / static_cast<double>(inputs_.size());
      std::ranges::move(one.warnings, std::back_inserter(all.warnings));
      const bool is_quiet = input.rows != nullptr && input.quiet_since && !input.is_idle();
      if ((is_quiet || (input.ended && waits_for_next_run_)) && withholds_rows()) {
        all.warnings.push_back(input.source->name() +
                               " is quiet, and rows of other inputs are waiting for its next one");
      }
    }
    return all;
  }

  void close() noexcept override {
    for (Input& input : inputs_) input.source->close();
  }

 private:
  struct Pick {
    Input* input;
    std::size_t row;
  };

  /// Returns false if there is nothing to read yet.
  bool open_inputs(const Positions& positions) {
    bool stopped = false;
    ReadContext context = read_context_;
    // Whether raw rows suffice is not known until every input's columns are.
    context.whole_rows = true;
    context.keep_waiting = [&] { return !(stopped = stopped || !read_context_.keep_waiting()); };
    const auto claims = std::make_shared<TextSource::Claims>();
    std::vector<std::string> bare;
    bool alike = true;
    for (opened_ = 0; opened_ < inputs_.size() && !stopped; ++opened_) {
      Input& input = inputs_[opened_];
      auto* const text = dynamic_cast<TextSource*>(input.source.get());
      if (text != nullptr) text->join(claims);
      // Rows left from an earlier run will be read again, except from a pipe, which cannot replay.
      if (text == nullptr || text->is_replayable()) input.drop_batch();
      const std::vector<std::string> names = input.source->open(positions, context);
      input.ended = names.empty();
      if (names.empty()) bare.push_back(input.source->name());
      alike &= names.empty() || columns_.empty() || names == columns_;
      union_columns(columns_, names);
    }
    if (alike || syntax() == format_name(Format::Jsonl)) syntax_ = syntax();
    if (stopped || bare.empty() || columns_.empty()) return !stopped;

    for (const std::string& name : context.reads) {
      if (std::ranges::count(columns_, name) > 0) continue;
      warnings_.push_back(
          fmt::format("nothing was read: no input has the column {} yet, and {} is still empty",
                      Value{name}.json(), bare.front()));
      return false;
    }
    return true;
  }

  /// Returns the input with the next row, or null if the merge must wait for another input.
  Input* earliest() {
    Input* best = nullptr;
    bool blocked = false;
    for (Input& input : inputs_) {
      blocked |= input.ended && waits_for_next_run_;
      if (input.ended) continue;
      if (input.has_row()) {
        if (best == nullptr || input.time() < best->time()) best = &input;
      } else if (!input.is_idle()) {
        if (read_context_.time.empty()) break;
        blocked = true;
      }
    }
    return best != nullptr && (!blocked || best->time() == kNoTime) ? best : nullptr;
  }

  [[nodiscard]] std::string_view syntax_of(const Input& input) const {
    return input.rows->syntax == syntax_ && !input.rows->raw.empty() ? syntax_ : std::string_view{};
  }

  /// Selects the rows of the next batch. Stops when any input's batch runs out, since reading more
  /// would overwrite its cells, or when the syntax changes, so that a row's output is independent
  /// of its neighbours.
  void pick_rows() {
    const std::size_t limit =
        std::clamp<std::size_t>(kMergedCells / columns_.size(), 1, kMergedRows);
    rows_.malformed.clear();
    for (Input* input = earliest(); input != nullptr && order_.size() < limit; input = earliest()) {
      if (!order_.empty() && syntax_of(*input) != rows_.syntax) break;
      rows_.syntax = syntax_of(*input);
      const Problems& problems = input->problems;
      for (; input->malformed < problems.size() && problems[input->malformed].row == input->next;
           ++input->malformed) {
        rows_.malformed.emplace_back(problems[input->malformed]).row = order_.size();
      }
      order_.push_back({input, input->next++});
      if (!input->has_row()) break;
    }
  }

  void build_batch() {
    rows_.cells = {};
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      TextColumn& column = merged_[i];
      column.texts.resize(order_.size());
      column.kinds.resize(order_.size());
      for (std::size_t at = 0; const auto& [input, row] : order_) {
        column.texts[at] = std::get<Texts>(input->cells[i].cells)[row];
        column.kinds[at++] = input->cells[i].kind(row);
      }
      rows_.cells.add(columns_[i], column.view());
    }
    raw_.clear();
    lines_.clear();
    origins_.clear();
    keys_.clear();
    formatted_.clear();
    for (const auto& [input, row] : order_) {
      const Rows& from = *input->rows;
      ++input->emitted;
      raw_.push_back(from.raw.empty() ? formatted_.emplace_back(from.cells.text(row))
                                      : from.raw[row]);
      lines_.push_back(from.lines.empty() ? input->emitted : from.lines[row]);
      origins_.push_back(input->origin(row));
      keys_.push_back(from.keys.empty() ? std::string_view{} : from.keys[row]);
    }
    rows_.raw = raw_;
    rows_.lines = lines_;
    rows_.origins = origins_;
    rows_.keys = keys_;
  }

  std::deque<Input> inputs_;
  std::size_t opened_ = 0;
  /// The first numeric time that is read determines this context's time unit.
  ReadContext read_context_;
  std::vector<std::string> columns_;
  /// The syntax shared by all inputs' raw rows for `columns_`, or empty if there is none.
  std::string_view syntax_;
  std::vector<std::string> warnings_;
  /// Whether an ended input blocks the others, because it may have earlier rows in the next run.
  bool waits_for_next_run_ = false;

  // The last batch.
  std::vector<Pick> order_;
  std::vector<TextColumn> merged_;
  std::vector<std::string_view> raw_;
  /// Rows formatted as text for the rejects, for sources that provide no raw rows.
  std::deque<std::string> formatted_;
  std::vector<std::int64_t> lines_;
  std::vector<const Origin*> origins_;
  std::vector<std::string_view> keys_;
  Rows rows_;
};

}  // namespace
}  // namespace detail

std::unique_ptr<Source> merged_source(std::vector<std::unique_ptr<Source>> sources) {
  if (sources.empty() || std::ranges::any_of(sources, [](const auto& source) { return !source; })) {
    throw UsageError("a merge needs at least one source, and none may be null");
  }
  if (sources.size() == 1) return std::move(sources.front());
  return std::make_unique<detail::MergedSource>(std::move(sources));
}

}  // namespace stillwell
