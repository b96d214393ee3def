#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/formats/codec.hpp"
#include "io/kafka/client.hpp"

namespace stillwell::detail::kafka {

/// Parses messages into rows. A row's raw text is its message, with any key and time added.
class Decoder {
 public:
  static constexpr std::size_t kMaxRows = 2048;

  /// The address must outlive the decoder.
  explicit Decoder(const Address& address) : address_(&address) {}

  void clear();
  /// Buffers a message. A non-empty `fault` makes the message a bad row.
  void add(const rd_kafka_message_t& message, std::string fault = {});
  [[nodiscard]] std::size_t size() const { return messages_.size(); }
  [[nodiscard]] bool is_full() const;

  /// Call once to fix the columns: `known`, or if that is empty, the buffered messages' fields.
  const std::vector<std::string>& start(std::vector<std::string> known, const ReadContext& context);
  /// The position of a column among those that `start` returned, or their count if it is absent.
  [[nodiscard]] std::size_t index_of(const std::string& column) const;
  /// Parses the messages added since `clear`.
  Rows& decode();
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct Entry {
    std::size_t begin;
    std::size_t size;
    /// In `text_`, the key follows the payload's line feed.
    std::optional<std::size_t> key_size;
    std::int64_t milliseconds;
  };

  [[nodiscard]] std::string_view line_of(const Entry& entry) const;
  [[nodiscard]] std::string_view key_of(const Entry& entry) const;
  std::string complete(const Entry& entry, std::size_t row);
  void add_field(std::size_t column, std::size_t row, std::string_view text);

  const Address* address_;
  std::vector<Entry> messages_;
  std::map<std::size_t, std::string> faults_;
  std::vector<std::string_view> keys_;
  Buffer text_;
  std::map<std::int32_t, Origin> partition_origins_;

  std::vector<std::string> columns_;
  std::size_t key_index_ = 0;
  std::size_t time_index_ = 0;
  std::unique_ptr<RowParser> parser_;
  CellTable table_;
  std::vector<std::string_view> blank_;
  std::vector<std::string_view> raw_;
  std::vector<std::int64_t> offsets_;
  std::vector<const Origin*> origins_;
  Arena completed_;
  Buffer scratch_;
  Rows rows_;
};

}  // namespace stillwell::detail::kafka
