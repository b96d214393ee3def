// Reads an input's files one after another, with one of them open at a time. Surveys say which.

#include "io/files/file_source.hpp"

#include <algorithm>
#include <cerrno>
#include <functional>
#include <ranges>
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
    std::optional<Format> format = usual_format();
    if (!format) format = outputs.format;
    if (format) form_.syntax = format_name(*format);
  }

  [[nodiscard]] std::string name() const override { return listing_.name(); }
  [[nodiscard]] std::string_view syntax() const override { return form_.syntax; }
  [[nodiscard]] bool follows() const override { return options_.follow; }

  std::vector<std::string> open(const Positions& positions, const SourceContext& given) override {
    const auto context = ReadContext::of(given);
    file_.reset();
    form_.context = context;
    registry_ = FileRegistry{positions};
    check_outputs(exclude_outputs(positions));
    while (true) {
      find_columns(positions, look_around());
      if (!columns_.empty()) break;
      leave_file();
      if (!options_.follow || !context.keep_waiting()) break;
      std::this_thread::sleep_for(kTimeout);
    }
    if (columns_.empty()) check_has_files();
    form_.columns = columns_;
    return columns_;
  }

  const Rows* read() override {
    if (columns_.empty()) return nullptr;
    while (true) {
      if (file_) {
        Rows& rows = file_->reader->read(form_);
        if (file_->reader->input().ended()) check_length();
        if (rows.cells.rows() == 0) {
          save(0);
        } else if (std::exchange(file_->begun, true) || first_row_was_surveyed()) {
          rows.backlog |= !tasks_.empty() && !options_.follow;
          return &rows;
        } else {
          close_file();
          look_around();
        }
      }
      if (file_ && file_->reader->input().cut()) {
        check_cut_allowed();
        leave_file();
        look_around();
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
    if (has_rows_ && notes_columns_) positions.set(columns_name(), Value::strings(columns_));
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
      behind += input.file_done();
      ahead += std::max(input.file().status().size, input.file_done()) - input.file_done();
      std::ranges::move(file_->reader->warnings(), std::back_inserter(progress.warnings));
    }
    progress.bytes_behind = ahead;
    if (!options_.follow) {
      progress.fraction =
          ahead == 0 ? 1 : static_cast<double>(behind) / static_cast<double>(behind + ahead);
    }
    std::ranges::copy(passed_over_, std::back_inserter(progress.warnings));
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
    /// Whether it has given rows since it was opened.
    bool begun = false;
  };

  /// That of the first file, or else what the input's own name says.
  [[nodiscard]] std::optional<Format> usual_format() const {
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

  /// Files that this job has written are never its input.
  std::set<std::string> exclude_outputs(const Positions& positions) {
    std::set<std::string> known;
    for (const std::string kind : {"output:", "rejects:"}) {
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
      if (known.contains(full_path(path)) || !listing_.takes_in(path) || opener_.is_output(path)) {
        continue;
      }
      throw UsageError(fmt::format(
          "{} is one of the files of the input {}, so it cannot be written", path, name()));
    }
  }

  /// A folder that has never had a file to read, but has other things, is likely the wrong one.
  void check_has_files() const {
    std::set<std::string> ignored;
    const auto is_own = [&](const TrackedFile& known) {
      return known.position.input == listing_.key();
    };
    if (options_.follow || std::ranges::any_of(registry_.files(), is_own) ||
        !listing_.files(ignored).empty())
      return;
    if (const std::optional<std::string> other = listing_.any_left_out()) {
      throw InputError(fmt::format(
          "{0} has no CSV, TSV or JSON Lines file, but has {1}. For subfolders give a glob such as "
          "'{0}/*/*.csv', and for other endings give --input-format",
          name(), *other));
    }
  }

  // Columns.

  [[nodiscard]] std::string columns_name() const { return "columns:" + listing_.key(); }

  /// Unites the columns of all files. Those of earlier runs come first, so that an output can go on
  /// after the files that gave it its header have gone.
  void find_columns(const Positions& positions, const ReadPlan& plan) {
    const bool is_plain = !options_.keep_open && !listing_.is_many();
    const auto noted = positions.all().find(columns_name());
    notes_columns_ = !is_plain || tasks_.size() > 1 || noted != positions.all().end();
    columns_.clear();
    if (noted != positions.all().end() && !plan.renewed) columns_ = noted->second.as_strings();

    for (const ReadTask& task : tasks_) {
      if (task.foreign) unite(columns_, task.known->position.columns);
    }
    for (const ReadTask& task : plan.present) {
      const InputPosition& position = task.known->position;
      if (position.rows == 0) continue;
      std::vector<std::string> known = position.columns;
      respell(known, form_.context.reads);
      unite(columns_, known);
      resumed_at_line_ = position.line;
    }
    if (listing_.is_many()) {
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
    // JSON is searched for the fields that the job reads, which one file with them makes needless.
    ReadContext context = form_.context;
    std::erase_if(context.reads,
                  [&](const auto& name) { return std::ranges::count(columns_, name) > 0; });
    const std::vector<std::string>* const own = reader.columns(context);
    if (own == nullptr && required && !context.may_be_empty) reader.input().fail(kNoHeader);
    // A file that ends in its header has no rows, and its last column's name may be cut short.
    if (own != nullptr && (required || !reader.input().ended())) unite(columns_, *own);
  }

  // Going from file to file.

  ReadPlan look_around() {
    const auto start = Clock::now();
    const std::int64_t changed = folders_changed();
    const TrackedFile* const open_file = file_ ? file_->task.known : nullptr;
    ReadPlan plan = discover_files(
        listing_, registry_, {options_, is_alone(), open_file, next_survey_ != Clock::time_point{}},
        warnings_);
    tasks_ = std::move(plan.tasks);
    passed_over_ = std::move(plan.passed_over);
    for (const ReadTask& task : plan.present) claim(task.entry.status, task.entry.name);
    for (const ReadTask& task : tasks_) claim(task.entry.status, task.entry.name);
    // However large the folder, waiting takes only a few hundredths of a core.
    next_survey_ = start + (30 * (Clock::now() - start));
    folders_changed_ = changed;
    for (const ReadTask& task : tasks_) folders_.insert(folder_of(task.entry.path));
    for (const ReadTask& task : plan.present) folders_.insert(folder_of(task.entry.path));
    return plan;
  }

  /// When a file was last added to or removed from a folder of the input. Checking this is far
  /// cheaper than a survey.
  [[nodiscard]] std::int64_t folders_changed() const {
    std::int64_t latest = File::status(name()).value_or(FileStatus{}).modified;
    for (const std::string& folder : folders_) {
      latest = std::max(latest, File::status(folder).value_or(FileStatus{}).modified);
    }
    return latest;
  }

  /// For when all known input has been read. True if there may be more now.
  bool look_for_more() {
    if (Clock::now() < next_survey_ && folders_changed() == folders_changed_) return false;
    const ReadPlan plan = look_around();
    if (!file_) return !tasks_.empty();
    if (file_->task.known->position.identity != file_->task.entry.status.identity()) {
      // Its rows go on in another file, such as its copy.
      close_file();
      look_around();
      return true;
    }
    // The open file is read once more before it is left, for what came just before its successor.
    const bool finishes = plan.open_file_finished && file_->reader->input().growing();
    if (finishes) file_->reader->input().set_growing(false);
    return finishes || !tasks_.empty();
  }

  bool open_next() {
    leave_file();
    opener_.find_original(tasks_.front());
    if (!form_.columns.empty()) opener_.check_columns(tasks_.front());
    std::unique_ptr<FileReader> reader = opener_.open(tasks_.front());
    if (!reader) {
      look_around();
      return false;
    }
    file_ = std::make_unique<OpenFile>(OpenFile{std::move(tasks_.front()), std::move(reader)});
    tasks_.pop_front();
    return true;
  }

  /// A header that is cut and written again looks untouched. So a first row that came after the
  /// last survey needs another, lest a rotation in between be missed.
  [[nodiscard]] bool first_row_was_surveyed() const {
    const ReadTask& task = file_->task;
    InputPosition first;
    file_->reader->advance(first, 1);
    return !options_.keep_open || first.rows > 1 ||
           task.head.length >= std::min(first.taken.length, kFingerprintBytes) ||
           !File::status(task.entry.name).value_or(FileStatus{}).same_file(task.entry.status);
  }

  /// Notes the open file's position in the ledger: after the first `rows` of its last batch.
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
      if (options_.keep_open || listing_.is_many()) position.input = listing_.key();
    }
    const TextInput& input = file_->reader->input();
    task.known->seen = input.cut() ? position.taken.length : input.file_seen();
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
    bytes_behind_ += input.file_done();
    for (std::string& warning : file_->reader->warnings()) warnings_.insert(std::move(warning));
    if (file_->task.known != nullptr) file_->task.known->verified = {};
    file_.reset();
  }

  /// A file that is said to be whole has no business changing, so the run commits nothing more.
  void check_cut_allowed() const {
    if (options_.keep_open) return;
    throw InputError(file_->task.entry.name + " was cut or rewritten while it was being read");
  }

  /// A file that is cut ahead of the reader still has all the bytes that were read.
  void check_length() const {
    const TextInput& input = file_->reader->input();
    const std::uint64_t size = input.file().status().size;
    if (size >= file_->task.entry.status.size || input.cut() || !input.intact()) return;
    throw InputError(fmt::format("{} was cut from {} to {} while it was being read", input.name(),
                                 counted(file_->task.entry.status.size, "byte"), size));
  }

  const Rows* wait() {
    // A file that has ended cannot be read on. If it does grow, a survey will find that.
    if (file_ && file_->reader->input().ended()) leave_file();
    std::this_thread::sleep_for(kTimeout);
    nothing_.cells = {};
    for (const std::string& column : form_.columns) {
      nothing_.cells.add(column, std::span<const std::string_view>{});
    }
    return &nothing_;
  }

  Listing listing_;
  SourceOptions options_;
  std::vector<std::string> outputs_;
  FileRegistry registry_;
  Opener opener_{listing_, options_, registry_, form_.context};
  std::deque<ReadTask> tasks_;
  std::unique_ptr<OpenFile> file_;
  Clock::time_point next_survey_;
  std::set<std::string> folders_;
  std::int64_t folders_changed_ = 0;
  /// Those of its own files. In a merge, its batches have more.
  std::vector<std::string> columns_;
  /// Whether its columns may be other than those of one file, and so need a position of their own.
  bool notes_columns_ = false;
  bool has_rows_ = false;
  Rows nothing_;

  std::set<std::string> warnings_;
  std::vector<std::string> passed_over_;
  /// Where each unfinished line is.
  std::map<const TrackedFile*, std::string> waiting_;
  std::int64_t resumed_at_line_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t bytes_behind_ = 0;
};

}  // namespace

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
    if (!options.format) options.format = format_by_ending(path);
    return pipe_source(path, options);
  }
  options.keep_open |= options.follow;
  return std::make_unique<FileSource>(path, options, outputs);
}

}  // namespace stillwell::detail
