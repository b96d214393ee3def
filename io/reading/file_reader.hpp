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
inline constexpr std::chrono::milliseconds kTimeout{25};

/// What a source's batches must be like, whichever file they come from.
struct BatchForm {
  std::vector<std::string> columns;
  ReadContext context;
  /// The source's usual syntax.
  std::string_view syntax;
};

/// Reads one file or pipe in batches.
class FileReader {
 public:
  /// With no format, the content decides. The style is what is known of it so far.
  FileReader(const std::string& path, std::optional<Format> format, FileStyle style);
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;
  ~FileReader() = default;

  [[nodiscard]] TextInput& input() { return input_; }
  [[nodiscard]] const TextInput& input() const { return input_; }

  /// Says what the job reads, by which it finds the header and spells the columns.
  void expect(const ReadContext& context);
  /// Goes on from a position, if the file still has its bytes.
  [[nodiscard]] bool resume(const InputPosition& position);
  /// Nothing if a growing file has nothing to tell it by yet.
  std::optional<Format> format();
  /// The file that this one follows. Its header stands if the first line is a row instead.
  void inherit(const InputPosition& before);
  /// The file's own columns, or null if it has no header, or none yet.
  const std::vector<std::string>* columns(const ReadContext& context);

  /// The next batch, valid until the next call. It is empty at the end, if no row is whole for now,
  /// or if the file is cut. `form` must be the same each time, but for its crew.
  Rows& read(const BatchForm& form);
  /// From now on, `read` gives only the rows that have already come in.
  void stop() { stopped_ = true; }
  /// Ends its tasks. The last batch stays valid, and `read` may go on after it.
  void close() noexcept {
    if (ahead_) ahead_->close();
  }

  /// Brings a position up to the end of the last batch's first `rows` rows.
  void advance(InputPosition& position, std::size_t rows) const;
  /// Whether the last `read` found nothing but an unfinished line.
  [[nodiscard]] bool waits_for_line() const { return caught_up_ && tail_; }
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  [[nodiscard]] bool check_last_row();
  [[nodiscard]] std::uint64_t recoded_length(std::uint64_t bytes) const;
  void read_header();
  void scan(const BatchForm& form, const std::function<bool(const Batch&)>& visit) const;
  void prepare(const BatchForm& form, const std::vector<std::string>& own);
  void begin_batch();
  void gather();
  void append(const ReadAhead::Run& run, std::size_t count);
  void finish_batch(const BatchForm& form);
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
  /// Whether the last committed row had no line end; and what it was, if it has grown since.
  bool is_last_row_open_ = false;
  std::optional<std::string> counted_row_;
  /// For each of the source's columns, its place in the table, if the file has it.
  std::vector<std::optional<std::size_t>> places_;
  /// A column of the file that the source does not have.
  std::optional<std::string> surplus_;
  Prefix lead_;
  bool tail_ = false;
  bool caught_up_ = false;
  bool stopped_ = false;

  // The last batch: what came before it, and its rows.
  Prefix before_;
  std::int64_t first_line_ = 1;
  std::int64_t rows_before_ = 0;
  /// Each run that it has rows of, with how many.
  std::vector<std::pair<ReadAhead::Run, std::size_t>> runs_;
  std::vector<std::string_view> raw_;
  std::vector<std::int64_t> lines_;
  CellTable table_;
  /// These stand in for each column that nobody reads, or that the file lacks. They are as long as
  /// a batch can be.
  std::vector<std::string_view> blank_;
  std::vector<CellKind> nulls_;
  Rows rows_;

  std::unique_ptr<ReadAhead> ahead_;
};

}  // namespace stillwell::detail
