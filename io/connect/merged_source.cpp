// Merges sources by emitting the earliest of their next rows. For a job that follows the stream
// clock, it also looks past wrong times, as `next_merge_step` does. The order depends only on the
// sources' positions, so it is the same after a restart.

#include <algorithm>
#include <deque>
#include <utility>

#include <fmt/format.h>

#include "io/columnar/module.hpp"
#include "io/connect/merge_input.hpp"
#include "io/files/file_source.hpp"
#include "io/formats/columns.hpp"
#include "io/messages/message_source.hpp"

namespace stillwell {
namespace detail {
namespace {

using Clock = std::chrono::steady_clock;
using Texts = std::span<const std::string_view>;

constexpr std::size_t kMergedCells = std::size_t{1} << 20;
constexpr std::size_t kMergedRows = 4096;
/// Polling a quiet input blocks, so it is polled only this often while other inputs have rows.
constexpr std::chrono::milliseconds kRecheckInterval{250};

class MergedSource final : public Source {
 public:
  explicit MergedSource(std::vector<std::unique_ptr<Source>> sources) {
    std::vector<Source*> all;
    for (std::unique_ptr<Source>& source : sources) {
      all.push_back(source.get());
      inputs_.emplace_back(std::move(source));
    }
    introduce(all);
    for (MergeInput& input : inputs_) times_.push_back(&input.times);
  }

  [[nodiscard]] std::string name() const override {
    std::string names = inputs_.front().source->name();
    for (std::size_t i = 1; i < inputs_.size(); ++i) names += ", " + inputs_[i].source->name();
    return names;
  }

  [[nodiscard]] std::string_view syntax() const override {
    const std::string_view first = inputs_.front().source->syntax();
    const auto agrees = [&](const MergeInput& input) { return input.source->syntax() == first; };
    return std::ranges::all_of(inputs_, agrees) ? first : std::string_view{};
  }

  std::vector<std::string> open(const Positions& positions, const SourceContext& given) override {
    const auto context = ReadContext::of(given);
    read_context_ = context;
    order_.clear();
    ledger_.reset();
    if (!open_inputs(positions)) columns_.clear();
    if (context.follows_clock && !context.time.empty()) {
      ledger_ = std::make_unique<MarkLedger>();
      ledger_->refresh(positions);
    }
    waits_for_next_run_ = context.keep_open && !context.time.empty() && !context.idle_timeout;
    for (MergeInput& input : inputs_) {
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

  [[nodiscard]] std::string avro_type(const std::string& field) const override {
    for (const MergeInput& input : inputs_) {
      if (std::string type = input.source->avro_type(field); !type.empty()) return type;
    }
    return {};
  }

  [[nodiscard]] std::vector<DataType> types() const override {
    std::vector<DataType> all(columns_.size());
    for (const MergeInput& input : inputs_) {
      const std::vector<DataType> own = input.source->types();
      for (std::size_t i = 0; i < std::min(own.size(), input.places.size()); ++i) {
        if (input.places[i] < all.size())
          all[input.places[i]] = common_type(all[input.places[i]], own[i]);
      }
    }
    // Where one input has integers, another that declares no types may have fractions.
    for (const MergeInput& input : inputs_) {
      for (const std::size_t i : input.places) {
        const bool is_number =
            i < all.size() && std::ranges::count(read_context_.numbers, columns_[i]) > 0;
        if (!input.is_typed && is_number && all[i].cells == OutputType::Integer) {
          all[i] = {OutputType::Number};
        }
      }
    }
    return all;
  }

  const Rows* read() override {
    order_.clear();
    for (MergeInput& input : inputs_) input.begin_batch();
    read_inputs();
    if (std::ranges::all_of(inputs_, &MergeInput::ended)) return nullptr;
    pick_rows();
    if (order_.empty() && waits_for_next_run_ && std::ranges::any_of(inputs_, &MergeInput::ended)) {
      return nullptr;
    }
    build_batch();
    rows_.backlog = !order_.empty() && std::ranges::all_of(inputs_, &MergeInput::needs_no_wait);
    return &rows_;
  }

  void mark(std::size_t rows, Positions& positions) override {
    const auto taken = std::span{order_}.first(std::min(rows, order_.size()));
    if (ledger_) ledger_->refresh(positions);
    for (MergeInput& input : inputs_) {
      if (std::ranges::count(opened_, &input) == 0) continue;
      const auto count = static_cast<std::size_t>(std::ranges::count(taken, &input, &Pick::input));
      input.mark(count, positions, ledger_.get());
    }
  }

  [[nodiscard]] bool awaits_commit() const override {
    return std::ranges::any_of(
        inputs_, [](const MergeInput& input) { return input.source->awaits_commit(); });
  }

  void committed() override {
    for (const MergeInput* const input : opened_) input->committed();
  }

  [[nodiscard]] bool withholds_rows() const override {
    return order_.empty() && std::ranges::any_of(inputs_, [](const MergeInput& input) {
             return input.has_row() || input.source->withholds_rows();
           });
  }

  bool wind_down() override {
    for (MergeInput& input : inputs_) {
      if (input.ended || input.source->wind_down()) continue;
      input.ended = true;
      input.times = TimeQueue{};
    }
    return !std::ranges::all_of(inputs_, &MergeInput::ended);
  }

  [[nodiscard]] SourceProgress progress() const override {
    SourceProgress all{.fraction = 0, .warnings = warnings_};
    for (const MergeInput& input : inputs_) {
      SourceProgress one = input.source->progress();
      if (all.resumed_at_line == 0) all.resumed_at_line = one.resumed_at_line;
      all.bytes_read += one.bytes_read;
      all.tombstones += one.tombstones;
      if (one.bytes_behind) all.bytes_behind = all.bytes_behind.value_or(0) + *one.bytes_behind;
      all.fraction += one.fraction / static_cast<double>(inputs_.size());
      std::ranges::move(one.warnings, std::back_inserter(all.warnings));
      const bool is_quiet = !input.is_exhausted && input.quiet_since && !input.is_idle();
      if ((is_quiet || (input.ended && waits_for_next_run_)) && withholds_rows()) {
        all.warnings.push_back(input.source->name() +
                               " is quiet, and rows of other inputs are waiting for its next one");
      }
    }
    return all;
  }

  void close() noexcept override {
    for (MergeInput& input : inputs_) input.source->close();
  }

 private:
  struct Pick {
    MergeInput* input;
    std::size_t row;
  };

  /// The input with the next row, or with `needs_rows`, the one to read further ahead in.
  struct Choice {
    MergeInput* input = nullptr;
    bool needs_rows = false;
  };

  /// Connects to all brokers before any input is waited for, so that none misses a message. Returns
  /// the inputs in the order in which to open them: a quiet one takes the columns of the others.
  std::vector<MergeInput*> subscribe_inputs(const Positions& positions,
                                            const ReadContext& context) {
    for (const MergeInput& input : inputs_) {
      auto* const messages = dynamic_cast<MessageSource*>(input.source.get());
      if (messages != nullptr && !messages->subscribe(positions, context)) return {};
    }
    std::vector<MergeInput*> ready;
    std::vector<MergeInput*> quiet;
    bool is_any_settled = false;
    do {
      quiet.clear();
      for (MergeInput& input : inputs_) {
        auto* const messages = dynamic_cast<MessageSource*>(input.source.get());
        is_any_settled |= messages == nullptr || messages->poll_columns();
        (messages == nullptr || messages->has_own_columns() ? ready : quiet).push_back(&input);
      }
    } while (!is_any_settled && context.keep_waiting());
    ready.insert(ready.end(), quiet.begin(), quiet.end());
    return ready;
  }

  /// Returns false if there is nothing to read yet.
  bool open_inputs(const Positions& positions) {
    bool& stopped = is_stopped_ = false;
    ReadContext context = read_context_;
    // Whether raw rows suffice is not known until every input's columns are.
    context.whole_rows = true;
    context.keep_waiting = [this] {
      is_stopped_ = is_stopped_ || !read_context_.keep_waiting();
      return !is_stopped_;
    };
    const auto claims = std::make_shared<TextSource::Claims>();
    std::vector<std::string> bare;
    bool alike = true;
    opened_.clear();
    for (MergeInput* const next : subscribe_inputs(positions, context)) {
      if (stopped) break;
      MergeInput& input = *opened_.emplace_back(next);
      if (auto* const messages = dynamic_cast<MessageSource*>(input.source.get())) {
        messages->expect(columns_);
      }
      auto* const text = dynamic_cast<TextSource*>(input.source.get());
      if (text != nullptr) text->join(claims);
      // Rows left from an earlier run will be read again, except from a pipe, which cannot replay.
      input.reset(text == nullptr || text->is_replayable());
      const std::vector<std::string> names = input.source->open(positions, context);
      input.ended = names.empty();
      input.is_typed = !input.source->types().empty();
      if (names.empty()) bare.push_back(input.source->name());
      alike &= names.empty() || columns_.empty() || names == columns_;
      input.places = union_columns(columns_, names);
    }
    if (context.unseen != nullptr) keep_unseen_by_all(*context.unseen);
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

  /// A column that one input has never had may come from another.
  void keep_unseen_by_all(std::multiset<std::string>& unseen) const {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const auto has_it = [i](const MergeInput& input) {
        return std::ranges::count(input.places, i) > 0;
      };
      if (std::cmp_greater(std::ranges::count_if(inputs_, has_it), unseen.count(columns_[i]))) {
        unseen.erase(columns_[i]);
      }
    }
  }

  void read_inputs() {
    const auto start = Clock::now();
    for (MergeInput& input : inputs_) {
      if (input.ended || input.quiet_since) continue;
      if (!input.has_row()) input.read(columns_, read_context_);
      // An input that was read ahead to its end may have grown since.
      if (!input.is_exhausted && start - input.last_poll >= kRecheckInterval) {
        input.times.has_backlog = true;
      }
    }
    const bool busy = choose().input != nullptr;
    for (MergeInput& input : inputs_) {
      if (input.ended || !input.quiet_since || input.last_poll >= start) continue;
      if (!busy || start - input.last_poll >= kRecheckInterval) input.read(columns_, read_context_);
    }
    for (Choice choice = choose(); choice.needs_rows; choice = choose()) {
      if (!choice.input->read_ahead(columns_, read_context_, *ledger_)) break;
    }
  }

  Choice choose() {
    MergeInput* const input = earliest();
    const auto step = input != nullptr && ledger_ ? next_merge_step(times_) : std::nullopt;
    return step ? Choice{&inputs_[step->queue], step->needs_rows} : Choice{input, false};
  }

  /// Returns the input with the earliest row, or null if the merge must wait for another input.
  MergeInput* earliest() {
    MergeInput* best = nullptr;
    bool blocked = false;
    for (MergeInput& input : inputs_) {
      blocked |= input.ended && waits_for_next_run_;
      if (input.ended) continue;
      if (input.has_row()) {
        if (best == nullptr || input.times.front() < best->times.front()) best = &input;
      } else if (!input.is_idle() || (ledger_ && input.times.has_backlog)) {
        if (read_context_.time.empty()) break;
        blocked = true;
      }
    }
    return best != nullptr && (!blocked || best->times.front() == kNoTime) ? best : nullptr;
  }

  [[nodiscard]] std::string_view syntax_of(const MergeBatch& batch) const {
    return batch.syntax == syntax_ ? syntax_ : std::string_view{};
  }

  /// Selects the rows of the next batch. Stops when any input's batch runs out, since reading more
  /// would overwrite its cells, or when the syntax changes, so that a row's output is independent
  /// of its neighbours.
  void pick_rows() {
    const std::size_t limit =
        std::clamp<std::size_t>(kMergedCells / columns_.size(), 1, kMergedRows);
    rows_.malformed.clear();
    while (order_.size() < limit) {
      const auto [input, needs_rows] = choose();
      if (input == nullptr || needs_rows) break;
      MergeBatch& batch = input->batch();
      if (!order_.empty() && syntax_of(batch) != rows_.syntax) break;
      rows_.syntax = syntax_of(batch);
      const Problems& problems = batch.problems;
      for (std::size_t& at = batch.next_problem;
           at < problems.size() && problems[at].row == batch.next; ++at) {
        rows_.malformed.emplace_back(problems[at]).row = order_.size();
      }
      order_.push_back({input, input->take()});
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
        const Column& cells = input->batch().cells[i];
        column.texts[at] = std::get<Texts>(cells.cells)[row];
        column.kinds[at++] = cells.kind(row);
      }
      rows_.cells.add(columns_[i], column.view());
    }
    raw_.clear();
    lines_.clear();
    origins_.clear();
    keys_.clear();
    formatted_.clear();
    for (const auto& [input, row] : order_) {
      const Rows& from = *input->batch().rows;
      ++input->emitted;
      raw_.push_back(from.raw.empty() ? formatted_.emplace_back(from.cells.text(row))
                                      : from.raw[row]);
      lines_.push_back(from.lines.empty() ? input->emitted : from.lines[row]);
      origins_.push_back(input->batch().origin(row));
      keys_.push_back(from.keys.empty() ? std::string_view{} : from.keys[row]);
    }
    rows_.raw = raw_;
    rows_.lines = lines_;
    rows_.origins = origins_;
    rows_.keys = keys_;
  }

  std::deque<MergeInput> inputs_;
  std::vector<TimeQueue*> times_;
  /// Null unless the merge looks past wrong times.
  std::unique_ptr<MarkLedger> ledger_;
  std::vector<MergeInput*> opened_;
  /// Whether the run has told a waiting input to stop.
  bool is_stopped_ = false;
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
