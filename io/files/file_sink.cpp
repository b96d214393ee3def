#include "io/files/file_sink.hpp"

#include <cerrno>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "io/files/ordered_writer.hpp"
#include "io/formats/codec.hpp"
#include "io/reading/file_names.hpp"
#include "io/reading/file_position.hpp"
#include "state/store/location.hpp"

namespace stillwell::detail {
namespace {

/// Returns the standard descriptor for a path, or -1. Reopening would create a separate offset.
int standard_stream(const std::string& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  return path == "/dev/stderr" ? STDERR_FILENO : -1;
}

/// Writes rows to a destination that cannot be truncated, such as a pipe.
class StreamSink : public Sink {
 public:
  StreamSink(std::string path, Format format, bool guards_formulas)
      : path_(std::move(path)),
        format_(format),
        guards_formulas_(guards_formulas && format != Format::Jsonl) {}

  [[nodiscard]] std::string name() const override { return path_; }
  [[nodiscard]] std::string_view syntax() const override {
    return guards_formulas_ ? "" : format_name(format_);  // Raw rows would bypass the guard.
  }

  bool open(const Positions& /*positions*/, const Layout& layout) override {
    if (standard_stream(path_) < 0) File::check_writable(path_);
    ordered_writer_.reset();
    writer_ = make_writer(format_, guards_formulas_, layout);
    threads_ = layout.threads;
    is_durable_ = layout.durable;
    return has_header_;
  }

  void start() override {
    const int standard = standard_stream(path_);
    file_ = standard < 0 ? File{path_, O_WRONLY | O_APPEND}
                         : File{standard, path_ == "-" ? "standard output" : path_};
    start_writing(*file_, !std::exchange(has_header_, true));
  }

  [[nodiscard]] bool copies(std::span<const std::string> columns) const override {
    return writer_->copies(columns);
  }

  void write(const Output& output) override { ordered_writer_->write(output); }

  void flush() override {
    if (ordered_writer_) length_ += ordered_writer_->flush();
  }

  void mark(Positions& /*positions*/, bool /*last*/) override { flush(); }

  void close() noexcept override {
    ordered_writer_.reset();
    file_.reset();
  }

 protected:
  void start_writing(const File& file, bool needs_header) {
    ordered_writer_ = std::make_unique<OrderedWriter>(file, *writer_, threads_, is_durable_);
    if (needs_header) ordered_writer_->write(writer_->header());
  }

  std::string path_;
  Format format_;
  std::unique_ptr<RowWriter> writer_;
  std::optional<File> file_;
  /// The length of the output at the last `flush`.
  std::uint64_t length_ = 0;

 private:
  bool guards_formulas_;
  bool has_header_ = false;
  bool is_durable_ = false;
  ThreadPool* threads_ = nullptr;
  std::unique_ptr<OrderedWriter> ordered_writer_;
};

/// Truncates a file that a crashed run was writing to its committed length, because the uncommitted
/// rows will be written again. Returns false if the file is locked by a sink, of any job.
bool truncate_abandoned(const Value& position) {
  if (!is_intact(position)) return true;
  const std::uint64_t length = committed_length(position);
  const File file{position["path"].as_string(), length > 0 ? O_WRONLY : O_RDONLY};
  if (!file.try_lock()) return false;
  if (length > 0) {
    file.truncate(length);
    file.sync();
  }
  return true;
}

bool is_position_unchanged(const Positions& positions, const Member& position) {
  const auto found = positions.all().find(position.name);
  return found == positions.all().end() || found->second == position.value;
}

/// Writes rows to a regular file. Its position is its length, and whether its run was finished.
/// Several of these sinks may share a run. All are opened, then all claim their files, and only
/// then do they start.
class FileSink final : public StreamSink {
 public:
  FileSink(std::string path, Format format, std::string_view kind, const SinkOptions& options)
      : StreamSink(std::move(path), format, options.guard_formulas),
        kind_(kind),
        overwrite_(options.overwrite) {}

  bool open(const Positions& positions, const Layout& layout) override {
    StreamSink::open(positions, layout);
    std::optional<File> existing;
    if (File::status(path_)) existing.emplace(path_, O_RDONLY);
    const File* const file = existing ? &*existing : nullptr;
    const PositionMatch known = match_position(positions, kind_, path_, file);

    const std::optional<std::string> error = append_error(known, file);
    if (error && !overwrite_) {
      throw UsageError(fmt::format(
          "{} {}. Name another file, or empty this one with --overwrite (overwrite=True). "
          "Rows that are committed are not written again; for that, use a new store",
          path_, *error));
    }
    const std::optional<Member>& earlier = known.own ? known.own : known.replaced;
    const bool resumes = known.own && !error;
    earlier_ = earlier;
    position_name_.clear();
    length_ = resumes && earlier ? committed_length(earlier->value) : 0;
    started_ = false;

    left_unfinished_.clear();
    locked_elsewhere_.clear();
    for (const Member& other : known.others) {
      if (earlier != other && !other.value["finished"].as_bool()) {
        left_unfinished_.push_back(other);
      }
    }
    return resumes && earlier && earlier->value == position(file, true) && left_unfinished_.empty();
  }

  void start() override {
    for (Member& other : std::exchange(left_unfinished_, {})) {
      const bool is_abandoned = truncate_abandoned(other.value);
      (is_abandoned ? left_unfinished_ : locked_elsewhere_).push_back(std::move(other));
    }
    locked_file().truncate(length_);
    started_ = true;
    start_writing(locked_file(), length_ == 0);
    name_synced_ = false;
  }

  void mark(Positions& positions, bool last) override {
    const File& file = locked_file();
    if (position_name_.empty()) position_name_ = claim_name(positions);
    if (!started_) {
      positions.set(position_name_, position(&file, false));
      return;
    }
    flush();
    if (const FileStatus status = file.status(); status.size != length_ || status.deleted) {
      throw IoError(path_ + " was changed or deleted while rows were being written to it", EIO);
    }
    positions.set(position_name_, position(&file, last));
    finish(left_unfinished_, positions);
    // A locked file may be another output of this run, which is unfinished until the run ends.
    if (last) finish(locked_elsewhere_, positions);
  }

  void sync() override {
    if (file_) file_->sync();
    if (!std::exchange(name_synced_, true) && File::status(path_)) File::sync_name(path_);
  }

  void close() noexcept override {
    if (file_) file_->unlock();  // A forked child may still have the descriptor.
    StreamSink::close();
  }

 private:
  /// The name is chosen at the first mark, which shows the names that other outputs have taken.
  [[nodiscard]] std::string claim_name(const Positions& positions) const {
    if (earlier_ && is_position_unchanged(positions, *earlier_)) return earlier_->name;
    return match_position(positions, kind_, path_, nullptr).unused_name;
  }

  /// Marks the positions as finished, except those that another output has moved since `open`.
  static void finish(std::vector<Member>& others, Positions& positions) {
    for (Member& other : std::exchange(others, {})) {
      if (!is_position_unchanged(positions, other)) continue;
      other.value.set("finished", true);
      positions.set(other.name, other.value);
    }
  }

  /// Opens and locks the file. It is created before its position is recorded, so that the position
  /// has its identity. A crash in between is harmless, because an empty file is always accepted.
  const File& locked_file() {
    if (file_) return *file_;
    File file{path_, O_RDWR | O_CREAT | O_APPEND};
    if (!file.try_lock()) {
      throw UsageError(path_ + " is being written by another job. Name another file");
    }
    return file_.emplace(std::move(file));
  }

  /// Returns the reason why rows cannot be appended to the file, if any.
  [[nodiscard]] std::optional<std::string> append_error(const PositionMatch& known,
                                                        const File* file) const {
    const std::uint64_t size = file != nullptr ? file->status().size : 0;
    if (!known.own && known.replaced) {
      return fmt::format("no longer has the {} bytes that were committed to it",
                         committed_length(known.replaced->value));
    }
    constexpr const char* kUnknown = "exists, and the state does not know it";
    if (!known.own) return size == 0 ? std::nullopt : std::optional<std::string>{kUnknown};
    const Value& committed = known.own->value;
    if (file != nullptr && size > committed_length(committed)) {
      // The extra bytes would be truncated, so it must be certain that this job wrote them.
      if (committed["finished"].as_bool()) return "has grown since its run finished";
      const bool is_other = committed["identity"] != Value{file->identity()};
      if (known.by_bytes_alone || (is_other && committed_length(committed) == 0)) return kUnknown;
    }
    const std::string header = writer_->header();
    if (file != nullptr && committed_length(committed) > 0 &&
        (committed["format"].as_string() != format_name(format_) ||
         file->read_at(0, header.size()) != header)) {
      return "has another format or other columns than these rows";
    }
    return std::nullopt;
  }

  [[nodiscard]] Value position(const File* file, bool finished) const {
    Value position = file_position(path_, file, length_);
    position.set("format", format_name(format_));
    position.set("finished", finished);
    return position;
  }

  std::string_view kind_;
  bool overwrite_;
  /// The file's committed position, if it has one.
  std::optional<Member> earlier_;
  std::string position_name_;
  bool started_ = false;
  /// The positions of other files that a crashed run left unfinished. `start` moves those whose
  /// files are in use to the second list.
  std::vector<Member> left_unfinished_;
  std::vector<Member> locked_elsewhere_;
  bool name_synced_ = false;
};

}  // namespace

std::unique_ptr<Sink> make_file_sink(const std::string& path, const SinkOptions& options,
                                     std::string_view kind) {
  if (path.empty()) throw UsageError(fmt::format("the {} file has no name", kind));
  if (path.ends_with(".toml")) {
    throw UsageError(
        fmt::format("{} has the extension of a job file, so it cannot be the {}", path, kind));
  }
  if (is_store_folder(folder_of(path) + '.') && File::status(path) && !format_from_path(path)) {
    throw UsageError(fmt::format("{} is a file of a store, so it cannot be the {}", path, kind));
  }
  if (decompressed_name(path)) {
    throw UsageError(path +
                     ": output is not compressed, since a restart must be able to truncate it");
  }
  const Format format =
      options.format ? *options.format : format_from_path(path).value_or(Format::Csv);
  const bool is_stream = standard_stream(path) >= 0 ||
                         !File::status(path).value_or(FileStatus{.regular = true}).regular;
  if (is_stream) return std::make_unique<StreamSink>(path, format, options.guard_formulas);
  return std::make_unique<FileSink>(path, format, kind, options);
}

}  // namespace stillwell::detail
