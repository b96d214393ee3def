#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "io/codec.hpp"
#include "io/file_position.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace detail {
namespace {

constexpr std::size_t kBatchRows = 2048;
/// Fewer rows to a batch keep a very wide file within this many cells.
constexpr std::size_t kBatchCells = std::size_t{1} << 20;
constexpr std::chrono::milliseconds kPatience{25};

Format format_by_content(TextInput& input) {
  while (!input.skip_blank_lines() && !input.ended()) input.fill();
  const std::size_t first = input.pending().find_first_not_of(" \t");
  return first != std::string_view::npos && input.pending()[first] == '{' ? Format::Jsonl
                                                                          : Format::Csv;
}

class FileSource final : public Source {
 public:
  FileSource(const std::string& path, std::optional<Format> format, bool new_input)
      : input_(path),
        new_input_(new_input),
        format_(format ? *format : format_by_content(input_)),
        parser_(make_parser(format_)) {}

  [[nodiscard]] std::string name() const override { return input_.name(); }
  [[nodiscard]] std::string_view syntax() const override { return format_name(format_); }

  std::vector<std::string> open(const Positions& positions, const Demand& demand) override {
    if (!input_.replayable() || !resume(positions)) columns_ = parser_->discover(input_, demand);
    start_ = input_.place();

    const std::size_t kept = demand.every_column ? columns_.size() : demand.reads.size();
    blank_.resize(
        std::clamp<std::size_t>(kBatchCells / std::max<std::size_t>(kept, 1), 1, kBatchRows));
    for (const std::string& column : columns_) {
      const bool is_read = demand.every_column || std::ranges::count(demand.reads, column) > 0;
      table_.texts.emplace_back(is_read ? blank_.size() : 0);
    }
    table_.kinds.resize(columns_.size());
    parser_->prepare(columns_, demand, table_);
    return columns_;
  }

  const Rows* read() override {
    rows_before_ += static_cast<std::int64_t>(ends_.size());
    if (!ends_.empty()) start_ = ends_.back();
    ends_.clear();
    raw_.clear();
    lines_.clear();
    rows_.malformed.clear();
    while (true) {
      table_.unescaped.clear();
      parse_pending();
      if (!ends_.empty()) break;
      if (winding_down_ && !input_.pending().empty()) {
        warnings_.push_back("the last row had not ended, and was left out: " +
                            quote(input_.pending()));
      }
      if (input_.ended() || winding_down_) return nullptr;
      if (!input_.fill(kPatience)) break;
    }
    rows_.cells = {};
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const std::span<const std::string_view> texts =
          table_.texts[i].empty() ? blank_ : table_.texts[i];
      const CellKind* const kinds = table_.kinds[i].empty() ? nullptr : table_.kinds[i].data();
      rows_.cells.add(columns_[i], Column{texts.first(ends_.size()), kinds});
    }
    rows_.raw = raw_;
    rows_.syntax = syntax();
    rows_.lines = lines_;
    return &rows_;
  }

  void mark(std::size_t rows, Positions& positions) override {
    const std::int64_t total = rows_before_ + static_cast<std::int64_t>(rows);
    if (!input_.replayable() || total == 0) return;
    const TextInput::Place place = rows == 0 ? start_ : ends_[rows - 1];
    if (input_.file().status().size < place.offset ||
        input_.file().read_at(0, head_.size()) != head_) {
      throw InputError(name() + " was cut or rewritten while it was being read");
    }
    if (replaced_) {
      replaced_->value.set("replaced", true);
      positions.set(replaced_->name, replaced_->value);
    }
    Value position = file_position(input_.name(), &input_.file(), place.offset);
    position.set("line", place.line);
    position.set("rows", total);
    position.set("format", syntax());
    position.set("columns", Value::strings(columns_));
    positions.set(position_name_, std::move(position));
  }

  bool wind_down() override { return winding_down_ = !input_.replayable(); }

  [[nodiscard]] SourceProgress progress() const override {
    SourceProgress progress{resumed_at_line_, input_.bytes_read(), kMissing, parser_->warnings()};
    if (input_.replayable()) {
      progress.fraction = static_cast<double>(input_.place().offset) /
                          static_cast<double>(input_.file().status().size);
    }
    progress.warnings.insert(progress.warnings.end(), warnings_.begin(), warnings_.end());
    return progress;
  }

 private:
  /// Goes to the file's committed position, if it has one.
  bool resume(const Positions& positions) {
    head_ = input_.file().read_at(0, kFingerprintBytes);
    const Recognition known = recognise(positions, "input", input_.name(), &input_.file());
    if (!known.own || (known.by_bytes_alone && new_input_)) {
      start_afresh(known);
      return false;
    }
    const auto& [position_name, position] = *known.own;
    if (known.by_bytes_alone) {
      warnings_.push_back(fmt::format("{} was taken for {}, moved, since it starts with its bytes",
                                      name(), position["path"].as_string()));
    }
    check_row_ended(position);
    if (position["format"].as_string() != syntax()) {
      throw UsageError(fmt::format("{} was being read as {}, not {}", name(),
                                   position["format"].as_string(), syntax()));
    }
    position_name_ = position_name;
    columns_ = position["columns"].as_strings();
    rows_before_ = position["rows"].as_integer();
    resumed_at_line_ = position["line"].as_integer();
    input_.seek({committed_length(position), resumed_at_line_});
    return true;
  }

  void start_afresh(const Recognition& known) {
    if (known.replaced && !new_input_) {
      throw InputError(fmt::format(
          "{} no longer has the {} bytes that were read from it. If it is a new file, say so with "
          "--new-input (new_input=True), and all its rows will count",
          name(), committed_length(known.replaced->value)));
    }
    position_name_ = known.unused_name;
    replaced_ = known.replaced;
    if (known.starts_like && !new_input_) {
      warnings_.push_back(
          fmt::format("{} starts as {} did, but is another file, so all its rows counted as new",
                      name(), *known.starts_like));
    }
  }

  /// The end of a file ends its last row. What is added later must not go on with that row.
  void check_row_ended(const Value& position) const {
    const std::uint64_t length = committed_length(position);
    const std::string seam = input_.file().read_at(length - 1, 2);
    if (seam.size() < 2 || seam[0] == '\n' || seam[1] == '\n' || seam[1] == '\r') return;
    throw InputError(fmt::format(
        "{}, line {}: this row had no line end when it was committed, and has grown since. Put a "
        "line end after the file's first {} bytes to go on, or start again with a new store",
        name(), position["line"].as_integer(), length));
  }

  void parse_pending() {
    while (ends_.size() < blank_.size() && input_.skip_blank_lines()) {
      const std::size_t row = ends_.size();
      std::optional<ParsedRow> parsed = parser_->parse(input_, table_, row);
      if (!parsed) return;
      if (!parsed->fault.empty()) {
        rows_.malformed.push_back({row, std::move(parsed->fault)});
        for (auto& column : table_.texts) {
          if (!column.empty()) column[row] = {};
        }
      }
      raw_.push_back(parsed->raw);
      lines_.push_back(input_.place().line);
      input_.consume(parsed->bytes, parsed->lines);
      ends_.push_back(input_.place());
    }
  }

  TextInput input_;
  bool new_input_;
  Format format_;
  std::unique_ptr<RowParser> parser_;
  std::vector<std::string> columns_;
  std::string position_name_;
  /// The position of the file that had this one's path before.
  std::optional<Member> replaced_;
  /// The file's first bytes, when it was opened.
  std::string head_;
  std::vector<std::string> warnings_;
  bool winding_down_ = false;
  std::int64_t resumed_at_line_ = 0;

  // The last batch: where it starts, how many rows of the file came before it, and its rows.
  TextInput::Place start_;
  std::int64_t rows_before_ = 0;
  std::vector<TextInput::Place> ends_;
  std::vector<std::string_view> raw_;
  std::vector<std::int64_t> lines_;
  CellTable table_;
  /// Stands in for each column that nobody reads. It is as long as a batch can be.
  std::vector<std::string_view> blank_;
  Rows rows_;
};

}  // namespace
}  // namespace detail

std::unique_ptr<Source> file_source(const std::string& path, const SourceOptions& options) {
  return std::make_unique<detail::FileSource>(
      path, options.format ? options.format : detail::format_by_ending(path), options.new_input);
}

}  // namespace stillwell
