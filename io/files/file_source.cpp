// Reads an input's files one at a time, in the order given by `discover_files`.

#include "io/files/file_source.hpp"

#include <algorithm>
#include <functional>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "io/files/opener.hpp"
#include "io/formats/columns.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

using Clock = std::chrono::steady_clock;

class FileSource final : public TextSource {
 public:
  FileSource(const std::string& path, const SourceOptions& options, const Outputs& outputs)
      : listing_(path, options.format.has_value()), options_(options), outputs_(outputs.paths) {
    if (!options_.follow) listing_.check_exists();
    for (const std::string& output : outputs.paths) listing_.exclude(output);
    std::optional<Format> format = detect_format();
    if (!format) format = outputs.format;
    if (format) layout_.syntax = format_name(*format);
  }

  [[nodiscard]] std::string name() const override { return listing_.name(); }
  [[nodiscard]] bool follows() const override { return options_.follow; }

  std::vector<std::string> open(const Positions& positions, const SourceContext& given) override {
    const auto context = ReadContext::of(given);
    file_.reset();
    layout_.context = context;
    registry_ = FileRegistry{positions};
    check_outputs(exclude_outputs(positions));
    while (true) {
      find_columns(positions, discover());
      if (!columns_.empty()) break;
      leave_file();
      if (!options_.follow || context.is_dry_run || !context.keep_waiting()) break;
      std::this_thread::sleep_for(kPollInterval);
    }
    if (columns_.empty()) check_has_files();
    layout_.columns = columns_;
    return columns_;
  }

  const Rows* read() override {
    if (columns_.empty()) return nullptr;
    while (true) {
      if (file_) {
        Rows& rows = file_->reader->read(layout_);
        if (file_->reader->input().ended()) check_length();
        if (rows.cells.rows() == 0) {
          save(0);
        } else if (std::exchange(file_->has_returned_rows, true) || first_row_was_discovered()) {
          rows.backlog |= !tasks_.empty() && !options_.follow;
          return &rows;
        } else {
          close_file();
          discover();
        }
      }
      if (file_ && file_->reader->input().cut()) {
        check_cut_allowed();
        leave_file();
        discover();
      } else if (!tasks_.empty()) {
        if (!open_next()) return wait();
      } else if (!options_.follow) {
        return nullptr;
      } else if (!look_for_more()) {
        return wait();
      }
    }
  }

  void mark(std::size_t rows, Positions& positions) override {
    if (file_) {
      const TextInput& input = file_->reader->input();
      if (!options_.keep_open && (input.cut() || !input.intact())) check_cut_allowed();
      check_length();
      save(rows);
    }
    registry_.mark(positions);
    if (has_rows_ && stores_columns_) positions.set(columns_name(), Value::strings(columns_));
    exclude_outputs(positions);
  }

  [[nodiscard]] SourceProgress progress() const override {
    SourceProgress progress{
        resumed_at_line_, bytes_read_, kMissing, {warnings_.begin(), warnings_.end()}};
    std::uint64_t behind = bytes_behind_;
    std::uint64_t ahead = 0;
    for (const ReadTask& task : tasks_) ahead += task.entry.status.size;
    if (file_) {
      const TextInput& input = file_->reader->input();
      progress.bytes_read += input.bytes_read();
      behind += input.file_bytes_consumed();
      ahead += std::max(input.file().status().size, input.file_bytes_consumed()) -
               input.file_bytes_consumed();
      std::ranges::move(file_->reader->warnings(), std::back_inserter(progress.warnings));
    }
    progress.bytes_behind = ahead;
    if (!options_.follow) {
      progress.fraction =
          ahead == 0 ? 1 : static_cast<double>(behind) / static_cast<double>(behind + ahead);
    }
    std::ranges::copy(transient_warnings_, std::back_inserter(progress.warnings));
    for (const auto& [known, place] : waiting_) {
      if (!known->position.tail) continue;
      progress.warnings.push_back(place + ": this line is unfinished, and is waiting for its end");
    }
    return progress;
  }

  void close() noexcept override {
    if (file_) file_->reader->close();
  }

 private:
  struct OpenFile {
    ReadTask task;
    std::unique_ptr<FileReader> reader;
    bool has_returned_rows = false;
  };

  /// Returns the first file's format, or else the format implied by the input's name.
  [[nodiscard]] std::optional<Format> detect_format() const {
    std::set<std::string> ignored;
    for (const FileEntry& entry : listing_.files(ignored)) {
      if (const auto format = opener_.format_of(entry.name)) return format;
      if (const std::unique_ptr<FileReader> reader = opener_.open(entry)) {
        reader->input().set_growing(options_.keep_open);
        if (const auto format = reader->format()) return format;
      }
    }
    return File::status(name()).value_or(FileStatus{}).folder ? options_.format
                                                              : opener_.format_of(name());
  }

  /// Excludes the files that this job has written from the listing, and returns their paths.
  std::set<std::string> exclude_outputs(const Positions& positions) {
    std::set<std::string> known;
    for (const std::string kind : {"output:", "rejects:", kPartsPrefix.data()}) {
      for (auto at = positions.all().lower_bound(kind);
           at != positions.all().end() && at->first.starts_with(kind); ++at) {
        if (const Value& path = at->second["path"]; path.is<std::string>()) {
          listing_.exclude(*known.insert(path.as_string()).first);
        }
      }
    }
    return known;
  }

  void check_outputs(const std::set<std::string>& known) const {
    for (const std::string& path : outputs_) {
      if (known.contains(full_path(path)) || !listing_.contains(path) || opener_.is_output(path)) {
        continue;
      }
      throw UsageError(fmt::format(
          "{} is one of the files of the input {}, so it cannot be written", path, name()));
    }
  }

  /// Throws if a folder has entries but never had a readable file: it is probably the wrong one.
  void check_has_files() const {
    std::set<std::string> ignored;
    const auto is_own = [&](const TrackedFile& known) {
      return known.position.input == listing_.key();
    };
    if (options_.follow || std::ranges::any_of(registry_.files(), is_own) ||
        !listing_.files(ignored).empty())
      return;
    if (const std::optional<std::string> other = listing_.first_skipped()) {
      throw InputError(
          fmt::format("{0} has no CSV, TSV, JSON Lines, Parquet or Arrow file, but has {1}. For "
                      "subfolders give a glob such as "
                      "'{0}/*/*.csv', and for other endings give --input-format",
                      name(), *other));
    }
  }

  [[nodiscard]] std::string columns_name() const { return "columns:" + listing_.key(); }

  /// Computes the union of all files' columns. Columns from earlier runs come first, so that an
  /// output can be resumed after the files that determined its header are gone.
  void find_columns(const Positions& positions, const ReadPlan& plan) {
    const bool is_plain = !options_.keep_open && !listing_.is_folder_or_glob();
    const auto noted = positions.all().find(columns_name());
    stores_columns_ = !is_plain || tasks_.size() > 1 || noted != positions.all().end();
    columns_.clear();
    if (noted != positions.all().end() && !plan.renewed) columns_ = noted->second.as_strings();

    for (const ReadTask& task : tasks_) {
      if (task.foreign) union_columns(columns_, task.known->position.columns);
    }
    for (const ReadTask& task : plan.present) {
      const InputPosition& position = task.known->position;
      if (position.rows == 0) continue;
      std::vector<std::string> known = position.columns;
      match_column_names(known, layout_.context.reads);
      union_columns(columns_, known);
      resumed_at_line_ = position.line;
    }
    if (listing_.is_folder_or_glob()) {
      std::ranges::for_each(tasks_, std::bind_front(&Opener::check_columns, &opener_));
    }
    if (!tasks_.empty()) {
      const TrackedFile* const first = tasks_.front().known;
      resumed_at_line_ = first != nullptr && first->position.rows > 0 ? first->position.line : 0;
      (void)open_next();
    }
    if (file_) add_columns(*file_->reader, is_plain && !file_->task.foreign);
    for (const ReadTask& task : tasks_) {
      if (task.known != nullptr && task.known->position.rows > 0) continue;
      const std::unique_ptr<FileReader> reader = opener_.open(task);
      if (reader) add_columns(*reader, is_plain && !task.foreign);
    }
  }

  void add_columns(FileReader& reader, bool required) {
    // The reader scans JSON for the fields that the job reads. Skip fields that are already found.
    ReadContext context = layout_.context;
    std::erase_if(context.reads,
                  [&](const auto& name) { return std::ranges::count(columns_, name) > 0; });
    const std::vector<std::string>* const own = reader.columns(context);
    if (own == nullptr && required && !context.may_be_empty) reader.input().fail(kNoHeader);
    // A file that ends in its header has no rows, and its last column's name may be cut short.
    if (own != nullptr && (required || !reader.input().ended())) union_columns(columns_, *own);
  }

  ReadPlan discover() {
    const auto start = Clock::now();
    const std::int64_t changed = folders_changed();
    const TrackedFile* const open_file = file_ ? file_->task.known : nullptr;
    ReadPlan plan = discover_files(
        listing_, registry_,
        {options_, is_alone(), open_file, next_discovery_ != Clock::time_point{}}, warnings_);
    tasks_ = std::move(plan.tasks);
    transient_warnings_ = std::move(plan.transient_warnings);
    for (const ReadTask& task : plan.present) claim(task.entry.status, task.entry.name);
    for (const ReadTask& task : tasks_) claim(task.entry.status, task.entry.name);
    // Space out discoveries so that waiting uses about 3% of a core, however large the folder.
    next_discovery_ = start + (30 * (Clock::now() - start));
    folders_changed_ = changed;
    for (const ReadTask& task : tasks_) folders_.insert(folder_of(task.entry.path));
    for (const ReadTask& task : plan.present) folders_.insert(folder_of(task.entry.path));
    return plan;
  }

  /// Returns when a file was last added to or removed from the input. Far cheaper than a discovery.
  [[nodiscard]] std::int64_t folders_changed() const {
    std::int64_t latest = File::status(name()).value_or(FileStatus{}).modified;
    for (const std::string& folder : folders_) {
      latest = std::max(latest, File::status(folder).value_or(FileStatus{}).modified);
    }
    return latest;
  }

  /// Called when all known input has been read. Returns true if there may be more now.
  bool look_for_more() {
    if (Clock::now() < next_discovery_ && folders_changed() == folders_changed_) return false;
    const ReadPlan plan = discover();
    if (!file_) return !tasks_.empty();
    if (file_->task.known->position.identity != file_->task.entry.status.identity()) {
      // The rows continue in another file, such as a copy.
      close_file();
      discover();
      return true;
    }
    // Read the open file once more, for rows written just before its successor appeared.
    const bool finishes = plan.open_file_finished && file_->reader->input().growing();
    if (finishes) file_->reader->input().set_growing(false);
    return finishes || !tasks_.empty();
  }

  bool open_next() {
    leave_file();
    opener_.find_original(tasks_.front());
    if (!layout_.columns.empty()) opener_.check_columns(tasks_.front());
    std::unique_ptr<FileReader> reader = opener_.open(tasks_.front());
    if (!reader) {
      discover();
      return false;
    }
    file_ = std::make_unique<OpenFile>(OpenFile{std::move(tasks_.front()), std::move(reader)});
    tasks_.pop_front();
    return true;
  }

  /// Whether the last discovery saw the first row. If not, another is needed to detect a rotation
  /// in between, because a file that is truncated and given the same header looks unchanged.
  [[nodiscard]] bool first_row_was_discovered() const {
    const ReadTask& task = file_->task;
    InputPosition first;
    file_->reader->advance(first, 1);
    return !options_.keep_open || first.rows > 1 ||
           task.head.length >= std::min(first.taken.length, kFingerprintBytes) ||
           !File::status(task.entry.name).value_or(FileStatus{}).same_file(task.entry.status);
  }

  /// Records in the registry the open file's position after the first `rows` of its last batch.
  void save(std::size_t rows) {
    ReadTask& task = file_->task;
    InputPosition position = task.known != nullptr ? task.known->position : InputPosition{};
    if (position.rows == 0) position.modified = task.entry.status.modified;
    file_->reader->advance(position, rows);
    has_rows_ |= position.rows > 0;
    if (task.known == nullptr) {
      if (position.rows == 0 && !options_.keep_open) return;
      task.known = &registry_.add();
      position.path = task.entry.path;
      position.identity = task.entry.status.identity();
      if (options_.keep_open || listing_.is_folder_or_glob()) position.input = listing_.key();
    }
    const TextInput& input = file_->reader->input();
    task.known->seen = input.cut() ? position.taken.length : input.file_bytes_read();
    waiting_.erase(task.known);
    if (file_->reader->waits_for_line()) {
      waiting_[task.known] = fmt::format("{}, line {}", input.name(), input.place().line);
    }
    registry_.update(*task.known, std::move(position));
  }

  void leave_file() {
    if (!file_) return;
    save(0);
    close_file();
  }

  void close_file() {
    const TextInput& input = file_->reader->input();
    bytes_read_ += input.bytes_read();
    bytes_behind_ += input.file_bytes_consumed();
    for (std::string& warning : file_->reader->warnings()) warnings_.insert(std::move(warning));
    if (file_->task.known != nullptr) file_->task.known->verified = {};
    file_.reset();
  }

  /// Throws unless the run is kept open. A complete file must not change, so nothing more commits.
  void check_cut_allowed() const {
    if (options_.keep_open) return;
    throw InputError(file_->task.entry.name + " was cut or rewritten while it was being read");
  }

  /// Detects truncation ahead of the reader, which leaves the bytes already read intact.
  void check_length() const {
    const TextInput& input = file_->reader->input();
    const std::uint64_t size = input.file().status().size;
    if (size >= file_->task.entry.status.size || input.cut() || !input.intact()) return;
    throw InputError(fmt::format("{} was cut from {} to {} while it was being read", input.name(),
                                 counted(file_->task.entry.status.size, "byte"), size));
  }

  const Rows* wait() {
    // A reader cannot continue after end of file. If the file grows, discovery will find it again.
    if (file_ && file_->reader->input().ended()) leave_file();
    return wait_for_rows();
  }

  Listing listing_;
  SourceOptions options_;
  std::vector<std::string> outputs_;
  FileRegistry registry_;
  Opener opener_{listing_, options_, registry_, layout_.context};
  std::deque<ReadTask> tasks_;
  std::unique_ptr<OpenFile> file_;
  Clock::time_point next_discovery_;
  std::set<std::string> folders_;
  std::int64_t folders_changed_ = 0;
  /// The columns of this source's files. In a merge, its batches also have other inputs' columns.
  std::vector<std::string> columns_;
  /// Whether the columns may differ from a single file's, and so must be stored as a position.
  bool stores_columns_ = false;
  bool has_rows_ = false;

  std::set<std::string> warnings_;
  std::vector<std::string> transient_warnings_;
  /// The file name and line number of each unfinished line.
  std::map<const TrackedFile*, std::string> waiting_;
  std::int64_t resumed_at_line_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t bytes_behind_ = 0;
};

}  // namespace

const Rows* TextSource::wait_for_rows() {
  std::this_thread::sleep_for(kPollInterval);
  empty_batch_.cells = {};
  for (const std::string& column : layout_.columns) {
    empty_batch_.cells.add(column, std::span<const std::string_view>{});
  }
  return &empty_batch_;
}

void TextSource::claim(const FileStatus& file, const std::string& file_name) {
  if (is_alone()) return;
  const Source* const owner = claims_->try_emplace(file.identity(), this).first->second;
  if (owner == this) return;
  throw UsageError(fmt::format("the inputs {} and {} would both read the same file, {}",
                               owner->name(), name(), file_name));
}

std::unique_ptr<Source> make_file_source(const std::string& path, SourceOptions options,
                                         const Outputs& outputs) {
  options.dialect = checked(options.dialect);
  const std::optional<FileStatus> status = path == "-" ? FileStatus{} : File::status(path);
  if (status && !status->regular && !status->folder) {
    if (!options.format) options.format = format_from_path(path);
    return pipe_source(path, options);
  }
  options.keep_open |= options.follow;
  return std::make_unique<FileSource>(path, options, outputs);
}

}  // namespace stillwell::detail
