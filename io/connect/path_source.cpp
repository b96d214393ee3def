#include "io/connect/path_source.hpp"

#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "io/columnar/dataset.hpp"
#include "io/columnar/source.hpp"
#include "io/formats/codec.hpp"
#include "io/reading/file_names.hpp"

namespace stillwell::detail {
namespace {

std::optional<std::string> first_text_file(const std::string& path, const Outputs& outputs) {
  Listing text{path, false};
  for (const std::string& output : outputs.paths) text.exclude(output);
  std::set<std::string> ignored;
  for (const FileEntry& file : text.files(ignored)) {
    const bool is_marker = std::filesystem::path{file.name}.filename().native().starts_with('_');
    if (!is_marker && !columnar_format_by_content(file.name)) return file.name;
  }
  return std::nullopt;
}

/// Throws `UsageError` if an input that has a text file also has Parquet or Arrow files.
void check_only_text(const std::string& path, const std::string& text, const Outputs& outputs) try {
  const OutputPaths written{outputs.paths};
  std::set<std::string> ignored;
  for (const FileEntry& file : Dataset{path, false}.files(ignored)) {
    const auto format =
        written.contains(file.path) ? std::nullopt : columnar_format_by_content(file.name);
    if (!format) continue;
    throw UsageError(
        fmt::format("{} has both {} and {}. Say which kind to read with --input-format {} or {}, "
                    "or give a glob",
                    path, file.name, text, format_name(*format),
                    format_name(format_from_path(text).value_or(Format::Csv))));
  }
} catch (const IoError&) {
  return;  // Text is not read from subfolders, so they need not be readable.
}

/// Returns the format of an input's files, where any text counts as CSV, or nullopt if it has none.
std::optional<Format> format_of_files(const std::string& path, const Outputs& outputs, bool follows,
                                      const Positions& positions) {
  const std::optional<FileStatus> status = path == "-" ? FileStatus{} : File::status(path);
  if (status && !status->folder) {
    const auto by_content = status->regular ? columnar_format_by_content(path) : std::nullopt;
    return by_content ? by_content : format_from_path(path).value_or(Format::Csv);
  }
  if (!status) {
    if (const std::optional<Format> named = format_from_path(path)) return named;
  }
  const bool was_text = positions.all().contains("columns:" + Listing{path, false}.key());
  const bool was_columnar = positions.all().contains(columnar_columns_name(path));
  const std::optional<std::string> text = first_text_file(path, outputs);
  if (text && (was_text || !was_columnar)) {
    if (was_text == was_columnar) check_only_text(path, *text, outputs);
    return Format::Csv;
  }
  const OutputPaths written{outputs.paths};
  std::set<std::string> ignored;
  for (const FileEntry& file : Dataset{path, false}.files(ignored)) {
    if (follows && written.contains(file.path)) continue;
    return columnar_format_by_content(file.name).value_or(Format::Parquet);
  }
  return was_columnar ? std::optional{Format::Parquet} : std::nullopt;
}

/// A followed input that has no file yet. It waits as a text source, and makes way for a columnar
/// one if the first file is Parquet or Arrow.
class AwaitedSource final : public TextSource {
 public:
  AwaitedSource(std::string path, SourceOptions options, Outputs outputs, bool has_rejects)
      : path_(std::move(path)),
        options_(std::move(options)),
        outputs_(std::move(outputs)),
        has_rejects_(has_rejects),
        inner_(make_file_source(path_, options_, outputs_)) {}

  [[nodiscard]] std::string name() const override { return inner_->name(); }
  [[nodiscard]] std::string_view syntax() const override { return inner_->syntax(); }
  [[nodiscard]] std::string_view line_name() const override { return inner_->line_name(); }
  [[nodiscard]] std::vector<DataType> types() const override { return inner_->types(); }
  [[nodiscard]] bool follows() const override { return true; }
  [[nodiscard]] SourceProgress progress() const override { return inner_->progress(); }
  const Rows* read() override { return inner_->read(); }
  void mark(std::size_t rows, Positions& positions) override { inner_->mark(rows, positions); }
  void close() noexcept override { inner_->close(); }
  void widen(std::vector<std::string> columns) override { inner().widen(std::move(columns)); }

  std::vector<std::string> open(const Positions& positions, const SourceContext& given) override {
    ReadContext context = ReadContext::of(given);
    if (!is_columnar(format_)) {
      if (positions.all().contains(columnar_columns_name(path_))) format_ = Format::Parquet;
      context.keep_waiting = [this, positions, keep_waiting = given.keep_waiting] {
        format_ = format_of_files(path_, outputs_, true, positions).value_or(Format::Csv);
        return !is_columnar(format_) && keep_waiting();
      };
      inner().join(claims());
      std::vector<std::string> columns;
      if (!is_columnar(format_)) columns = inner_->open(positions, context);
      if (!is_columnar(format_)) return columns;
      inner_ = make_columnar_source(path_, format_, options_, outputs_, has_rejects_);
    }
    context.keep_waiting = given.keep_waiting;
    context.every_column = true;  // The run expected raw rows that its sinks could copy.
    inner().join(claims());
    return inner_->open(positions, context);
  }

 private:
  TextSource& inner() { return dynamic_cast<TextSource&>(*inner_); }

  std::string path_;
  SourceOptions options_;
  Outputs outputs_;
  bool has_rejects_;
  Format format_ = Format::Csv;
  std::unique_ptr<Source> inner_;
};

}  // namespace

std::unique_ptr<Source> make_path_source(const std::string& path, const SourceOptions& options,
                                         const Outputs& outputs, bool has_rejects,
                                         const Positions& positions) {
  const std::optional<Format> format =
      options.format ? options.format : format_of_files(path, outputs, options.follow, positions);
  if (format && is_columnar(*format)) {
    return make_columnar_source(path, *format, options, outputs, has_rejects);
  }
  if (format || !options.follow) return make_file_source(path, options, outputs);
  return std::make_unique<AwaitedSource>(path, options, outputs, has_rejects);
}

}  // namespace stillwell::detail
