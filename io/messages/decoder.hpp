#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/formats/codec.hpp"

namespace stillwell::detail {

/// Parses messages that are JSON objects into rows. A row's raw text is its message, with a field
/// for each attribute.
class MessageDecoder {
 public:
  static constexpr std::size_t kMaxRows = 2048;

  /// Something that a message has besides its payload, and that becomes a column.
  struct Attribute {
    /// What to do if the payload has a field of the column's name.
    enum class Clash : std::uint8_t { Refuse, RefuseUnlessEqual, KeepField };

    std::string column;
    /// Its name in messages, such as `key` or `topic`.
    std::string name;
    Clash clash = Clash::RefuseUnlessEqual;
  };

  struct Message {
    std::string_view payload;
    /// Must outlive the batch.
    const Origin* origin = nullptr;
    /// The message's place in its origin, such as an offset.
    std::int64_t number = 0;
    /// For the rejects.
    std::string_view key{};
    /// One for each attribute. An absent one adds no field.
    std::span<const std::optional<std::string_view>> attributes{};
    /// Unless empty, the message is a bad row for this reason.
    std::string fault{};
  };

  /// `source` names the source in errors.
  explicit MessageDecoder(std::string source, std::vector<Attribute> attributes = {})
      : source_(std::move(source)), attributes_(std::move(attributes)) {}

  void clear();
  /// Buffers a copy of a message.
  void add(const Message& message);
  [[nodiscard]] std::size_t size() const { return messages_.size(); }
  [[nodiscard]] bool is_full() const;

  /// Call before the next three. A stray is a message that is not a JSON object with the job's key
  /// and time, such as a device's `online`. `advice` says how to get further columns.
  void prepare(const ReadContext& context, std::string advice);
  /// Whether any buffered message is not a stray.
  [[nodiscard]] bool has_sample();
  /// Whether to stop waiting for such a message. Some MQTT brokers send no more than 10 ahead.
  [[nodiscard]] bool has_enough() const { return size() >= 10 || is_full(); }
  /// Call once to fix the columns: `known`, and then if `samples`, the fields of the buffered
  /// messages. Those of strays count only if there would be no others.
  const std::vector<std::string>& start(std::vector<std::string> known, bool samples,
                                        const ReadContext& context);
  /// The advice for a source whose columns are kept in the position `columns:NAME`.
  static std::string how_to_forget_columns(std::string_view position);
  /// The position of a column among those that `start` returned, or their count if it is absent.
  [[nodiscard]] std::size_t index_of(const std::string& column) const;
  /// Parses the messages added since `clear`.
  Rows& decode();
  /// `if_no_object` is added to the warning about a first message that is not a JSON object.
  [[nodiscard]] std::vector<std::string> warnings(std::string_view if_no_object = {}) const;

 private:
  /// A payload's place in `text_`.
  struct Entry {
    std::size_t begin;
    std::size_t size;
  };

  [[nodiscard]] std::string_view line_of(const Entry& entry) const;
  /// For a stray, the field that it lacks, or an empty name if it is not a JSON object.
  std::optional<std::string> lacked_by(const Entry& entry);
  void reword(std::string& fault, const Entry& entry);
  std::string add_attributes(std::size_t row);
  void add_field(std::size_t column, std::size_t row, std::string_view text);

  std::string source_;
  std::vector<Attribute> attributes_;

  std::vector<Entry> messages_;
  Buffer text_;
  /// Owns the keys and the attributes' values.
  Arena kept_;
  std::vector<std::string_view> keys_;
  std::vector<std::optional<std::string_view>> values_;
  std::vector<std::int64_t> numbers_;
  std::vector<const Origin*> origins_;
  std::map<std::size_t, std::string> faults_;

  /// The key and time columns that no attribute gives, and a parser of those alone.
  std::vector<std::string> required_;
  std::unique_ptr<RowParser> probe_;
  CellTable probed_;
  /// What the first message lacks, while there are only strays and no columns.
  std::optional<std::string> awaited_;
  std::string advice_;

  std::vector<std::string> columns_;
  std::vector<std::size_t> attribute_columns_;
  std::unique_ptr<RowParser> parser_;
  CellTable table_;
  std::vector<std::string_view> blank_;
  std::vector<std::string_view> raw_;
  Arena completed_;
  Buffer scratch_;
  Rows rows_;
};

}  // namespace stillwell::detail
