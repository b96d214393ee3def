#include "io/messages/encoder.hpp"

#include <deque>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

void check_json_format(const std::string& name, std::optional<Format> format) {
  if (format.value_or(Format::Jsonl) == Format::Jsonl) return;
  throw UsageError(name + ": messages are JSON, and have no other format");
}

}  // namespace

MessageEncoder::MessageEncoder(const Layout& layout, std::string sink, Limit limit, Convert convert)
    : writer_(jsonl_writer(layout)),
      is_rejects_(layout.is_rejects),
      sink_(std::move(sink)),
      limit_(std::move(limit)),
      convert_(std::move(convert)) {}

void MessageEncoder::encode(const Output& output, bool with_keys, const Take& take) {
  lines_.clear();
  writer_->write(lines_, output);
  std::string_view rest = lines_.view();
  for (std::size_t row = 0; row < output.rows; ++row) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(line.size() + 1);
    std::string_view key =
        with_keys && !output.keys.empty() ? output.keys[row] : std::string_view{};
    const std::optional<std::string_view> value = convert_ ? convert(output, row, line) : line;
    if (!value) continue;
    const std::size_t size =
        key.size() + value->size() + (output.headers.empty() ? 0 : output.headers[row].size());
    if (size <= limit_.bytes) {
      take(row, key, *value);
    } else if (is_rejects_) {
      if (key.size() >= limit_.bytes / 2) key = {};
      const std::string shorter = truncate(output, row, limit_.bytes - key.size());
      take(row, key, convert_ ? convert_(output, row, shorter) : shorter);
    } else {
      output.refuse(
          row, line,
          fmt::format("its output has {}, and a message to {} has room for {} ({})",
                      counted(size, "byte"), sink_, counted(limit_.bytes, "byte"), limit_.setting));
    }
  }
}

/// Returns nullopt for a row that it has refused.
std::optional<std::string_view> MessageEncoder::convert(const Output& output, std::size_t row,
                                                        std::string_view json) const {
  try {
    return convert_(output, row, json);
  } catch (const InputError& error) {
    if (!output.refuse) throw;
    output.refuse(row, json, error.what());
    return std::nullopt;
  }
}

/// Shortens a row's long strings until its JSON fits.
std::string MessageEncoder::truncate(const Output& output, std::size_t row,
                                     std::size_t room) const {
  for (std::size_t most = room; most > 0; most = most * 3 / 4) {
    std::deque<std::string> texts;
    std::deque<Cell> cells;
    std::vector<Column> columns;
    for (const Column& column : output.cells) {
      Cell& cell = cells.emplace_back(column.cell(row));
      if (const std::string_view* text = text_in(cell); text != nullptr && text->size() > most) {
        cell = std::string_view{texts.emplace_back(std::string{cut(*text, most)} + "...")};
      }
      columns.push_back(column_of(cell));
    }
    Buffer line;
    writer_->write(line, {.rows = 1, .cells = columns});
    if (line.size() - 1 <= room) return std::string{line.view().substr(0, line.size() - 1)};
  }
  throw UsageError(fmt::format("{}: its {} is too small for any reject", sink_, limit_.setting));
}

void check_message_options(const std::string& name, const SourceOptions& options) {
  check_json_format(name, options.format);
  if (options.dialect == Dialect{}) return;
  throw UsageError(
      name + ": encoding, delimiter, quoting, decimal, missing and column names are for files");
}

void check_message_options(const std::string& name, const SinkOptions& options) {
  check_json_format(name, options.format);
}

}  // namespace stillwell::detail
