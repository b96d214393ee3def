#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/formats/dialect.hpp"
#include "io/formats/locale_inference.hpp"
#include "io/reading/file_names.hpp"
#include "io/reading/input_position.hpp"
#include "io/reading/read_ahead.hpp"

namespace stillwell::detail {

/// How long a source waits for input before it returns an empty batch.
inline constexpr std::chrono::milliseconds kPollInterval{25};

/// The layout that all of a source's batches share, whichever file they come from.
struct BatchLayout {
  std::vector<std::string> columns;
  ReadContext context;
  /// The source's usual syntax.
  std::string_view syntax;
};

/// Reads one file or pipe in batches.
class FileReader {
 public:
  /// Without a `format`, it is detected from the content. `style` holds the settings known so far.
  FileReader(const std::string& path, std::optional<Format> format, FileStyle style);
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;

  [[nodiscard]] TextInput& input() { return input_; }
  [[nodiscard]] const TextInput& input() const { return input_; }

  /// Declares the columns that the job reads, which guide header detection and name matching.
  void expect(const ReadContext& context);
  /// Resumes from `position`. Returns false if the file no longer starts with the committed bytes.
  [[nodiscard]] bool resume(const InputPosition& position);
  /// Returns nullopt if a growing file is still too short to detect its format.
  std::optional<Format> format();
  /// Sets the previous file, whose header is used if this file starts with a data row.
  void inherit(const InputPosition& before);
  /// The file's own columns, or null if it has no header, or none yet.
  const std::vector<std::string>* columns(const ReadContext& context);

  /// Returns the next batch, valid until the next call. It is empty at the end of input, if no
  /// complete row is available, or after truncation. Only the thread pool in `layout` may vary.
  Rows& read(const BatchLayout& layout);
  /// Makes `read` return only rows that are already buffered.
  void stop() { stopped_ = true; }
  /// Ends background parsing. The last batch stays valid, and `read` may still be called.
  void close() noexcept {
    if (ahead_) ahead_->close();
  }

  /// Advances `position` past the first `rows` rows of the last batch.
  void advance(InputPosition& position, std::size_t rows) const;
  /// Whether the last `read` found nothing but an unfinished line.
  [[nodiscard]] bool waits_for_line() const { return caught_up_ && tail_; }
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  [[nodiscard]] bool check_last_row();
  [[nodiscard]] std::uint64_t recoded_length(std::uint64_t bytes) const;
  void read_header();
  void scan(const BatchLayout& layout, const std::function<bool(const Batch&)>& visit) const;
  void prepare(const BatchLayout& layout, const std::vector<std::string>& own);
  void begin_batch();
  void add_available_rows();
  void append(const ReadAhead::Run& run, std::size_t count);
  void finish_batch(const BatchLayout& layout);
  [[nodiscard]] Column cells_of(std::optional<std::size_t> place) const;
  [[nodiscard]] TextInput::Place end_of_row(std::size_t row) const;

  TextInput input_;
  Origin origin_;
  const Origin* origins_ = &origin_;
  std::optional<Format> format_;
  std::unique_ptr<RowParser> parser_;
  std::optional<std::vector<std::string>> columns_;
  FileStyle style_;
  HeaderHints hints_;
  std::optional<LocaleInference> locale_;
  std::vector<std::string> warnings_;
  /// Whether the last committed row had no line end, and its committed text if it has since grown.
  bool is_last_row_open_ = false;
  std::optional<std::string> committed_row_;
  /// For each of the source's columns, its index in `table_`, if the file has the column.
  std::vector<std::optional<std::size_t>> places_;
  /// A column of the file that the source does not have.
  std::optional<std::string> extra_column_;
  Prefix lead_;
  bool tail_ = false;
  bool caught_up_ = false;
  bool stopped_ = false;

  // The last batch: its starting position and its rows.
  Prefix before_;
  std::int64_t first_line_ = 1;
  std::int64_t rows_before_ = 0;
  /// The runs that contributed to the batch, each with its row count.
  std::vector<std::pair<ReadAhead::Run, std::size_t>> runs_;
  std::vector<std::string_view> raw_;
  std::vector<std::int64_t> lines_;
  CellTable table_;
  /// Placeholder cells for unread or absent columns. Their length is the maximum batch size.
  std::vector<std::string_view> blank_;
  std::vector<CellKind> nulls_;
  Rows rows_;

  std::unique_ptr<ReadAhead> ahead_;
};

}  // namespace stillwell::detail
