// Reads an input's Parquet and Arrow files one at a time. Such a file is never appended to, so it
// is either finished and the same for good, or not readable yet.

#include "io/columnar/source.hpp"

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "io/columnar/file_scan.hpp"
#include "io/columnar/output_mark.hpp"
#include "io/formats/codec.hpp"
#include "io/formats/columns.hpp"
#include "io/formats/typed_cells.hpp"
#include "io/reading/file_names.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// Whether a type holds all the cells of a file's column. Damage is left for the run to report.
bool all_fit(const std::string& file, int column, OutputType type) try {
  const std::unique_ptr<ColumnarReader> reader = arrow_module().open(file, false);
  reader->start(0, {column}, "");
  while (const std::unique_ptr<ColumnarBatch> batch = reader->next()) {
    for (std::size_t row = 0; row < batch->rows; ++row) {
      if (!convert_cell(batch->columns.front().cell(row), type)) return false;
    }
  }
  return true;
} catch (const InputError&) {
  return true;
}

class ColumnarSource final : public TextSource {
  using Clock = std::chrono::steady_clock;

 public:
  ColumnarSource(const std::string& path, Format format, SourceOptions options,
                 const Outputs& outputs, bool has_rejects)
      : dataset_(path, options.format.has_value()),
        columns_name_(columnar_columns_name(path)),
        options_(std::move(options)),
        has_rejects_(has_rejects),
        outputs_(outputs.paths) {
    options_.keep_open |= options_.follow;
    if (!options_.follow) dataset_.input().check_exists();
    (void)arrow_module();
    layout_.syntax = format_name(format);
  }

  [[nodiscard]] std::string name() const override { return dataset_.input().name(); }
  [[nodiscard]] bool follows() const override { return options_.follow; }
  [[nodiscard]] std::string_view line_name() const override { return "row"; }
  [[nodiscard]] std::vector<DataType> types() const override { return types_; }

  std::vector<std::string> open(const Positions& positions, const SourceContext& given) override {
    close();
    ReadContext& context = layout_.context = ReadContext::of(given);
    context.every_column |= context.whole_rows || has_rejects_;
    log_ = ReadLog{positions};
    seen_.clear();
    tasks_.clear();
    std::vector<std::string> written;
    for (const auto& [name, position] : positions.all()) {
      if (name.starts_with(kPartsPrefix)) written.push_back(name.substr(kPartsPrefix.size()));
    }
    written_ = OutputPaths{written};
    const auto noted = positions.all().find(columns_name_);
    columns_.clear();
    if (noted != positions.all().end()) columns_ = noted->second.as_strings();
    types_.assign(columns_.size(), {});
    wide_integers_.clear();
    is_open_ = false;
    const bool waits = options_.follow && !context.is_dry_run;
    for (discover(); columns_.empty() && waits && context.keep_waiting(); discover()) {
      std::this_thread::sleep_for(std::max<Duration>(kPollInterval, next_listing_ - Clock::now()));
    }
    is_open_ = true;
    keep_wide_integers();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i] == local_time_column(context) && is_zoneless(types_[i])) {
        types_[i].arrow.insert(types_[i].arrow.find('\n'), kLocalTime);
      }
    }
    resumed_at_row_ = tasks_.empty() || tasks_[0].entry.rows == 0 ? 0 : tasks_[0].entry.rows + 1;
    return layout_.columns = columns_;
  }

  const Rows* read() override {
    while (!columns_.empty()) {
      if (scan_) {
        if (const Rows* const rows = scan_->read()) return rows;
        log_.record(scan_->file().path, scan_->entry_after(0));
        bytes_done_ += scan_->file().status.size;
        scan_.reset();
      } else if (!tasks_.empty()) {
        open_next();
      } else if (!options_.follow) {
        break;
      } else {
        if (Clock::now() >= next_listing_) discover();
        if (tasks_.empty()) return wait_for_rows();
      }
    }
    return nullptr;
  }

  void mark(std::size_t rows, Positions& positions) override {
    if (scan_) {
      const ReadLog::Entry entry = scan_->entry_after(rows);
      if (entry.rows > 0) log_.record(scan_->file().path, entry);
    }
    log_.mark(positions);
    if (dataset_.input().is_folder_or_glob() && !columns_.empty()) {
      positions.set(columns_name_, Value::strings(columns_));
    }
  }

  [[nodiscard]] SourceProgress progress() const override {
    SourceProgress progress{
        resumed_at_row_, bytes_done_, kMissing, {warnings_.begin(), warnings_.end()}};
    std::uint64_t ahead = 0;
    for (const Task& task : tasks_) ahead += task.file.status.size;
    if (scan_) {
      const std::uint64_t size = scan_->file().status.size;
      const auto done = static_cast<std::uint64_t>(scan_->fraction() * static_cast<double>(size));
      progress.bytes_read += done;
      ahead += size - std::min(done, size);
    }
    progress.bytes_behind = ahead;
    if (!options_.follow) {
      const auto done = static_cast<double>(progress.bytes_read);
      progress.fraction = ahead == 0 ? 1 : done / (done + static_cast<double>(ahead));
    }
    for (const auto& [path, warning] : unfinished_) progress.warnings.push_back(warning);
    return progress;
  }

  void close() noexcept override { scan_.reset(); }

 private:
  struct Task {
    FileEntry file;
    ReadLog::Entry entry;
  };

  /// Returns null for a file that is gone, or that may still be being written.
  std::unique_ptr<FileScan> try_open(const Task& task) {
    try {
      return std::make_unique<FileScan>(task.file, task.entry, dataset_.partitions(task.file.name),
                                        options_.keep_open);
    } catch (const Error& error) {
      if (options_.keep_open && !File::status(task.file.name)) return nullptr;
      if (!options_.keep_open || task.entry.rows > 0 ||
          dynamic_cast<const InputError*>(&error) == nullptr) {
        throw;
      }
      unfinished_[task.file.path] =
          fmt::format("{}. It is passed over until it changes", error.what());
      return nullptr;
    }
  }

  /// Whether this job writes the file. Throws if it would overwrite what looks like real input.
  [[nodiscard]] bool is_output(const FileEntry& file) const {
    if (!dataset_.input().is_folder_or_glob()) return false;
    if (written_.contains(file.path)) return true;
    if (!outputs_.contains(file.path)) return false;
    if (is_open_ || file.status.size == 0) return true;
    // The sink checks that a file from a run with a store is this store's, which may have moved.
    const std::optional<OutputMark> mark = OutputMark::of(file.path);
    if (mark && (mark->is_in_input || (mark->has_store && layout_.context.durable))) return true;
    throw UsageError(fmt::format("{} is one of the files of the input {}, so it cannot be written",
                                 file.name, name()));
  }

  /// Queues the files that are new or changed since the last call.
  void discover() {
    const auto start = Clock::now();
    const std::vector<FileEntry> files = dataset_.files(warnings_);
    // Space out listings so that waiting uses about 3% of a core, however large the folder.
    next_listing_ = start + (30 * (Clock::now() - start));
    if (!is_open_ || files.size() != seen_.size()) dataset_.check_no_table(files);
    std::map<std::string, FileStatus> present;
    std::vector<Task> found;
    for (const FileEntry& file : files) {
      const auto seen = seen_.find(file.path);
      present.emplace(file.path, file.status);
      if ((seen != seen_.end() && seen->second == file.status) || is_output(file)) continue;
      claim(file.status, file.name);
      unfinished_.erase(file.path);
      const std::optional<File> opened = open_if_exists(file.name);
      if (!opened) continue;
      const FileStatus status = opened->status();
      found.push_back({file, {status.identity(), Prefix::of(*opened, status.size)}});
      log_.follow_move(file.path, found.back().entry, options_.new_input);
    }
    seen_ = std::move(present);
    std::erase_if(unfinished_, [&](const auto& file) { return !seen_.contains(file.first); });
    queue(std::move(found));
  }

  void queue(std::vector<Task> found) {
    std::optional<Task> last_finished;
    for (Task& task : found) {
      task.entry = log_.find(task.file, task.entry, options_.new_input);
      if (task.entry.finished) {
        last_finished = std::move(task);
      } else if (is_open_ || add_columns(task)) {
        tasks_.push_back(std::move(task));
      }
    }
    if (!is_open_ && last_finished && tasks_.empty()) add_columns(*last_finished);
    for (auto begun = tasks_.begin(), task = begun; task != tasks_.end(); ++task) {
      if (task->entry.rows > 0) std::rotate(begun++, task, std::next(task));
    }
  }

  /// Adds a file's columns and types to the input's. Returns false if it cannot be read yet.
  bool add_columns(const Task& task) {
    const std::unique_ptr<FileScan> scan = try_open(task);
    if (!scan) return false;
    check_has_values(*scan);
    const std::vector<DataType> own = scan->types();
    const std::vector<std::size_t> places = union_columns(columns_, scan->names());
    types_.resize(columns_.size());
    for (std::size_t i = 0; i < own.size(); ++i) {
      types_[places[i]] = common_type(types_[places[i]], own[i]);
      if (own[i].arrow.starts_with("int64\n") || own[i].arrow.starts_with("uint64\n")) {
        wide_integers_[{places[i], own[i].arrow}].emplace_back(task.file.name, static_cast<int>(i));
      }
    }
    return true;
  }

  /// Makes a column text if the type that its files were widened to cannot hold their integers.
  void keep_wide_integers() {
    for (const auto& [column, files] : std::exchange(wide_integers_, {})) {
      DataType& type = types_[column.first];
      const OutputType cells = type.cells.value_or(OutputType::Text);
      if (type.arrow == column.second || cells == OutputType::Text) continue;
      const auto fits = [&](const auto& file) { return all_fit(file.first, file.second, cells); };
      if (!std::ranges::all_of(files, fits)) type = {OutputType::Text};
    }
  }

  /// The rows of a stray file in a folder would otherwise pass as missing values.
  void check_has_values(const FileScan& scan) const {
    const ReadContext& context = layout_.context;
    const std::vector<std::string>& wanted =
        context.values.empty() ? context.reads : context.values;
    const bool has_no_columns =
        scan.names().size() == dataset_.partitions(scan.file().name).size() &&
        arrow_module().open(scan.file().name, false)->names().empty();
    if (wanted.empty() || has_no_columns || !dataset_.input().is_folder_or_glob() ||
        std::ranges::find_first_of(scan.names(), wanted) != scan.names().end()) {
      return;
    }
    throw InputError(fmt::format("{} has none of the columns that the job reads: {}",
                                 scan.file().name,
                                 unknown_name("column", wanted.front(), scan.names())));
  }

  void open_next() {
    std::unique_ptr<FileScan> scan = try_open(tasks_.front());
    tasks_.pop_front();
    if (!scan) return;
    check_has_values(*scan);
    std::vector<std::string> united = layout_.columns;
    union_columns(united, scan->names());
    if (united.size() > layout_.columns.size() && layout_.context.every_column) {
      throw InputError(fmt::format(
          "{} has the column {}, which the input did not have when the run started. Run the job "
          "again to take it in",
          scan->file().name, quote(united.back())));
    }
    scan->start(layout_.columns, layout_.context);
    scan_ = std::move(scan);
  }

  Dataset dataset_;
  std::string columns_name_;
  SourceOptions options_;
  bool has_rejects_;
  /// This run's outputs, and those that the store knows.
  OutputPaths outputs_;
  OutputPaths written_;

  ReadLog log_;
  std::map<std::string, FileStatus> seen_;
  std::deque<Task> tasks_;
  std::unique_ptr<FileScan> scan_;
  Clock::time_point next_listing_;
  /// Whether the columns are fixed.
  bool is_open_ = false;
  std::vector<std::string> columns_;
  std::vector<DataType> types_;
  /// While it opens: for a place in `columns_` and a type of 64-bit integers, the files that have
  /// it, each with the column's index there.
  std::map<std::pair<std::size_t, std::string>, std::vector<std::pair<std::string, int>>>
      wide_integers_;

  std::set<std::string> warnings_;
  /// A warning for each file that cannot be read yet.
  std::map<std::string, std::string> unfinished_;
  std::int64_t resumed_at_row_ = 0;
  std::uint64_t bytes_done_ = 0;
};

}  // namespace

std::string columnar_columns_name(const std::string& input) {
  return "columns:columnar/" + Listing{input, false}.key();
}

std::unique_ptr<Source> make_columnar_source(const std::string& path, Format format,
                                             const SourceOptions& options, const Outputs& outputs,
                                             bool has_rejects) {
  const std::optional<FileStatus> status = path == "-" ? FileStatus{} : File::status(path);
  if (status && !status->regular && !status->folder) {
    throw UsageError(fmt::format("{} must be read from a regular file, a folder or a glob, not {}",
                                 format_name(format), path));
  }
  if (!status && path.find("**") != std::string::npos) {
    throw UsageError(
        path +
        ": ** would match only one level. Give the folder, which is read with its subfolders");
  }
  return std::make_unique<ColumnarSource>(path, format, options, outputs, has_rejects);
}

}  // namespace stillwell::detail
