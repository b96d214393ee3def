// A part is written in a hidden staging folder. Each commit records the number of the open part and
// the lengths of its files. A finished part is renamed into place only after a commit has recorded
// a higher number. So recovery publishes the staged parts below the committed number, truncates the
// open one, and deletes the rest. It never needs a published part of a folder again.

#include "io/parts/part_sink.hpp"

#include <limits>
#include <system_error>
#include <utility>

#include <fcntl.h>

#include <fmt/format.h>

#include "io/columnar/module.hpp"
#include "io/columnar/output_mark.hpp"
#include "io/formats/codec.hpp"
#include "io/parts/position.hpp"
#include "io/parts/text_encoder.hpp"
#include "state/runtime/run_aware_sink.hpp"

namespace stillwell::detail {
namespace {

void check_done(const std::error_code& error, const char* action,
                const std::filesystem::path& path) {
  if (!error) return;
  throw IoError(fmt::format("cannot {} {}: {}", action, path.string(), error.message()),
                error.value());
}

void delete_file(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::remove(path, error);
  check_done(error, "delete", path);
}

void make_folders(const std::filesystem::path& path) {
  if (File::status(path).value_or(FileStatus{}).folder) return;
  make_folders(path.parent_path());
  File::make_folder(path);
  File::sync_name(path);
}

class PartSink final : public RunAwareSink {
 public:
  PartSink(const PartSettings& settings, bool is_folder, Format format, const SinkOptions& options)
      : settings_(settings),
        paths_(settings.path, is_folder, format),
        format_(format),
        overwrite_(options.overwrite),
        guards_formulas_(options.guard_formulas && format != Format::Jsonl) {}

  [[nodiscard]] std::string name() const override { return settings_.path; }
  [[nodiscard]] std::string_view syntax() const override {
    return is_columnar(format_) || guards_formulas_ ? "" : format_name(format_);
  }
  [[nodiscard]] bool copies(std::span<const std::string> columns) const override {
    return writer_ && writer_->copies(columns);
  }
  [[nodiscard]] std::string outbox() const override { return part_position_name(paths_); }
  void set_follows(bool follows) override { follows_ = follows; }
  void set_failed() override { has_failed_ = true; }

  bool open(const Positions& positions, const Layout& layout) override {
    close();
    is_durable_ = layout.durable;
    has_failed_ = false;
    if (!paths_.is_folder()) File::check_writable(paths_.target());
    const std::optional<Member> found = find_part_position(positions, paths_);
    moved_from_ = found && found->name != part_position_name(paths_) ? found->name : "";
    std::optional<PartPosition> known;
    if (found) known = PartPosition::decode(found->value);

    std::optional<std::string> error = resume_error(known, paths_);
    if (known && known->format != format_name(format_)) {
      error = fmt::format("is written as {}, not {}", known->format, format_name(format_));
    }
    if (!error) error = make_encoder(layout, known ? known->schema : Value{});
    replaces_ = error.has_value();
    if (replaces_ && !is_durable_ && !overwrite_) {
      if (const auto loss = replace_error(paths_, settings_.is_in_input)) {
        throw UsageError(
            fmt::format("{} {}. Name another output, or delete all that this one has with "
                        "--overwrite (overwrite=True)",
                        name(), *loss));
      }
    } else if (error && !overwrite_) {
      throw UsageError(fmt::format(
          "{} {}. Name another output, or delete all that this one has with --overwrite "
          "(overwrite=True). Rows that are committed are not written again; for that, use a new "
          "store",
          name(), *error));
    }
    if (replaces_) {
      known.reset();
      (void)make_encoder(layout, {});
    }
    at_ = known.value_or(PartPosition{.format = std::string{format_name(format_)}});
    return known && moved_from_.empty() && paths_.staged().empty() && !needs_empty_file();
  }

  void start() override {
    for (const auto& [part, path] : paths_.staged()) {
      if (part < at_.part && path == paths_.data(part)) {
        publish(part);
      } else if (part != at_.part || !at_.opened) {
        delete_file(path);
      }
    }
    if (is_durable_) {
      delete_file(paths_.unstored_flag());
      if (replaces_) delete_published();
    } else {
      const File flag{paths_.unstored_flag(), O_WRONLY | O_CREAT};
    }
    is_started_ = true;
    first_unpublished_ = at_.part;
    if (at_.opened) begin_part();
  }

  void write(const Output& output) override {
    for (std::size_t row = 0; row < output.rows;) {
      if (!files_) begin_part();
      if (const std::uint64_t left = room(); left > 0 || is_empty_) {
        row += encoder_->write(output, row, left);
        is_empty_ = false;
      }
      if (room() == 0) finish_part();
    }
  }

  [[nodiscard]] bool is_full() const override { return !finished_.empty() || is_old(); }

  void mark(Positions& positions, bool last) override {
    if (!is_started_) {
      lock();
      if (!moved_from_.empty()) positions.set(moved_from_, Value::object({}));
    } else {
      end_parts(last);
      unsynced_.clear();
      if (files_ && is_durable_) checkpoint(*files_);
      for (const std::uint64_t part : std::exchange(finished_, {})) {
        unsynced_.push_back(paths_.data(part));
        marked_.push_back(part);
      }
      at_.schema = encoder_->schema();
    }
    positions.set(part_position_name(paths_), at_.encode(paths_));
  }

  void sync() override {
    if (const auto write = std::exchange(pending_, {})) write->wait();
    for (const std::filesystem::path& path : unsynced_) File{path, O_RDONLY}.sync();
    if (!unsynced_.empty()) File::sync_name(unsynced_.front());
  }

  void committed() override {
    for (const std::uint64_t part : std::exchange(marked_, {})) publish(part);
  }

  void close() noexcept override {
    pending_.reset();
    encoder_.reset();
    files_.reset();
    finished_.clear();
    marked_.clear();
    unsynced_.clear();
    const bool is_scrap = std::exchange(is_started_, false) && !is_durable_;
    if (!lock_) return;
    std::error_code unless_empty;
    if (is_scrap) {
      // The flag goes last, so that a crash leaves no files that look like a store's.
      for (std::uint64_t part = first_unpublished_; part <= at_.part; ++part) {
        std::filesystem::remove(paths_.data(part), unless_empty);
        std::filesystem::remove(paths_.journal(part), unless_empty);
      }
      std::filesystem::remove(paths_.unstored_flag(), unless_empty);
    }
    std::filesystem::remove(paths_.staging(), unless_empty);
    lock_->unlock();  // A forked child may still have the descriptor.
    lock_.reset();
  }

 private:
  /// Returns the reason why the rows do not fit the committed schema, if any.
  std::optional<std::string> make_encoder(const Layout& layout, const Value& schema) {
    if (!is_columnar(format_)) {
      writer_ = make_writer(format_, guards_formulas_, layout);
      encoder_ = text_encoder(*writer_, layout);
      return std::nullopt;
    }
    const ArrowModule& arrow = arrow_module();
    if (auto error = arrow.schema_error(layout, schema)) return error;
    const bool is_final = !paths_.is_folder() && !is_durable_ && !follows_;
    const EncoderOptions options{settings_.compression, output_mark().text(), paths_.is_folder(),
                                 is_final};
    encoder_ = arrow.encoder(format_, options, layout, schema);
    return std::nullopt;
  }

  [[nodiscard]] OutputMark output_mark() const { return {is_durable_, settings_.is_in_input}; }

  /// Finishes the open part if it is due. Without a store, the old output stays until there is a
  /// new one, which a run that fails before its first row does not make.
  void end_parts(bool last) {
    const bool is_whole = last && !(has_failed_ && replaces_);
    if (is_whole && !files_ && needs_empty_file()) begin_part();
    if (files_ && (last || is_old())) finish_part();
    if (replaces_ && (is_whole || !finished_.empty())) delete_published();
  }

  void lock() {
    make_folders(paths_.is_folder() ? paths_.target() : paths_.target().parent_path());
    make_folders(paths_.staging());
    File folder{paths_.staging(), O_RDONLY | O_DIRECTORY};
    if (!folder.try_lock() || folder.status().deleted) {
      throw UsageError(name() + " is being written by another job. Name another output");
    }
    lock_ = std::move(folder);
  }

  void delete_published() {
    replaces_ = false;
    if (paths_.is_folder()) {
      for (const auto& part : parts_in(paths_.target())) delete_file(paths_.target() / part.first);
    } else if (is_durable_) {  // Without a store, the new file replaces it in one step.
      delete_file(paths_.target());
    }
  }

  /// A single file exists after a run, even if it has no rows.
  [[nodiscard]] bool needs_empty_file() const {
    return !paths_.is_folder() && at_.last.length == 0;
  }

  [[nodiscard]] std::uint64_t room() const {
    if (!paths_.is_folder()) return std::numeric_limits<std::uint64_t>::max();
    return settings_.roll_size - std::min(settings_.roll_size, encoder_->size());
  }

  [[nodiscard]] bool is_old() const {
    if (!files_ || !at_.opened || !(paths_.is_folder() || follows_)) return false;
    const Duration age = wall_clock() - *at_.opened;
    if (age < settings_.roll_age) return false;
    // Extending a single file copies it, so that happens at no more than about 1 MB a second.
    return paths_.is_folder() ||
           age >= std::chrono::microseconds{static_cast<std::int64_t>(encoder_->size())};
  }

  void begin_part() {
    is_empty_ = !at_.opened;
    if (is_empty_ && !paths_.is_folder() && at_.last.length > 0) {
      if (const auto error = resume_error(at_, paths_)) throw IoError(name() + ' ' + *error, EIO);
      std::error_code error;
      std::filesystem::copy_file(paths_.finished(at_.part - 1), paths_.data(at_.part), error);
      // libstdc++ reports a failed write as EIO, whatever its cause.
      check_done(error, "write a longer copy of", paths_.target());
    }
    constexpr int kFlags = O_RDWR | O_CREAT | O_APPEND;
    const PartFiles& files =
        files_.emplace(PartFiles{File{paths_.data(at_.part), kFlags},
                                 File{paths_.journal(at_.part), kFlags}, paths_.data(at_.part)});
    if (is_empty_) {
      at_.opened = wall_clock();
      if (!is_columnar(format_)) output_mark().attach(files.data_path);
    } else {
      files.data.truncate(at_.data);
      files.journal.truncate(at_.journal);
    }
    encoder_->begin(files);
  }

  void checkpoint(const PartFiles& files) {
    pending_ = encoder_->checkpoint();
    const auto record = [&](const File& file, std::filesystem::path path, std::uint64_t& length,
                            const std::optional<PendingWrite>& write) {
      const FileStatus status = file.status();
      if (status.deleted || status.size < length) {
        throw IoError(path.string() + " was cut or deleted while rows were being written", EIO);
      }
      const std::uint64_t end = write ? write->end : status.size;
      if (std::exchange(length, end) != end) unsynced_.push_back(std::move(path));
    };
    record(files.data, paths_.data(at_.part), at_.data, pending_);
    record(files.journal, paths_.journal(at_.part), at_.journal, std::nullopt);
  }

  void finish_part() {
    encoder_->finish();
    files_.reset();
    const File data{paths_.data(at_.part), O_RDONLY};
    at_.last = Prefix::of(data, data.status().size);
    finished_.push_back(at_.part++);
    at_.data = at_.journal = 0;
    at_.opened.reset();
  }

  void publish(std::uint64_t part) {
    if (paths_.is_folder()) make_folders(paths_.target());
    File::rename(paths_.data(part), paths_.published(part));
    delete_file(paths_.journal(part));
    first_unpublished_ = part + 1;
    // The folder, and not the part's name, because a reader may have deleted the part already.
    if (is_durable_) File{paths_.published(part).parent_path(), O_RDONLY | O_DIRECTORY}.sync();
  }

  PartSettings settings_;
  PartPaths paths_;
  Format format_;
  bool overwrite_;
  bool guards_formulas_;
  bool is_durable_ = false;
  bool follows_ = true;
  bool has_failed_ = false;
  /// Whether what the output has is still to be deleted.
  bool replaces_ = false;
  bool is_started_ = false;
  /// The name of the output's position from before it was moved, if it was.
  std::string moved_from_;
  std::optional<File> lock_;

  PartPosition at_;
  std::uint64_t first_unpublished_ = 1;
  std::optional<PartFiles> files_;
  /// Whether the open part has no row yet. It then takes one, however small `roll_size` is.
  bool is_empty_ = false;
  std::unique_ptr<RowWriter> writer_;
  std::unique_ptr<PartEncoder> encoder_;

  /// The parts that were finished since the last mark, and those that wait for its commit.
  std::vector<std::uint64_t> finished_;
  std::vector<std::uint64_t> marked_;
  /// Set by `mark` for `sync`, which never run at the same time.
  std::vector<std::filesystem::path> unsynced_;
  std::optional<PendingWrite> pending_;
};

}  // namespace

std::unique_ptr<Sink> make_part_sink(const PartSettings& settings, bool is_folder, Format format,
                                     const SinkOptions& options) {
  if (is_columnar(format)) {
    (void)arrow_module();  // Says what to install before anything is read.
  } else if (!settings.compression.empty()) {
    throw UsageError(settings.path + ": only Parquet and Arrow outputs take a compression");
  }
  const std::optional<FileStatus> status = File::status(settings.path);
  if (!is_folder && (settings.path == "-" || (status && !status->regular))) {
    throw UsageError(fmt::format("{} must be written to a regular file or a folder, not to {}",
                                 format_name(format), settings.path));
  }
  return std::make_unique<PartSink>(settings, is_folder, format, options);
}

}  // namespace stillwell::detail
