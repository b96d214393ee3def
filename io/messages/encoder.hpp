#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/formats/codec.hpp"

namespace stillwell::detail {

/// Formats rows as JSON objects, for messages of a limited size.
class MessageEncoder {
 public:
  /// A message's size limit, and the words that name it in errors, such as `max_payload`.
  struct Limit {
    std::size_t bytes;
    std::string setting;
  };
  using Take = std::function<void(std::size_t row, std::string_view key, std::string_view json)>;

  /// Gives a row's message in another format than JSON, or throws `InputError` to refuse the row.
  using Convert =
      std::function<std::string_view(const Output&, std::size_t row, std::string_view json)>;

  MessageEncoder(const Layout& layout, std::string sink, Limit limit, Convert convert = {});

  /// Calls `take` for each row that fits, together with its headers, and its key if `with_keys`.
  /// Any other row is refused or, if it is itself a reject, truncated.
  void encode(const Output& output, bool with_keys, const Take& take);

 private:
  [[nodiscard]] std::optional<std::string_view> convert(const Output& output, std::size_t row,
                                                        std::string_view json) const;
  [[nodiscard]] std::string truncate(const Output& output, std::size_t row, std::size_t room) const;

  std::unique_ptr<RowWriter> writer_;
  bool is_rejects_;
  std::string sink_;
  Limit limit_;
  Convert convert_;
  Buffer lines_;
};

/// Throws `UsageError` unless the options suit a connector whose messages are JSON.
void check_message_options(const std::string& name, const SourceOptions& options);
void check_message_options(const std::string& name, const SinkOptions& options);

}  // namespace stillwell::detail
