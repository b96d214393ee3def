#pragma once

#include <memory>
#include <utility>

#include "io/messages/encoder.hpp"
#include "io/messages/publishing_sink.hpp"

namespace stillwell::detail {

/// Publishes each row as a JSON object. In `unsent()`, each object follows its length.
class MessageSink : public PublishingSink {
 public:
  [[nodiscard]] std::string_view syntax() const final { return "jsonl"; }
  [[nodiscard]] bool copies(std::span<const std::string> /*columns*/) const final { return true; }

  void write(const Output& output) final {
    encoder_->encode(output, false, [&](std::size_t, std::string_view, std::string_view json) {
      append_text_with_length(add_row(), json);
    });
  }

 protected:
  using PublishingSink::PublishingSink;

  /// `prepare` must call it.
  void set_size_limit(MessageEncoder::Limit limit) {
    encoder_ = std::make_unique<MessageEncoder>(layout(), name(), std::move(limit));
  }

 private:
  std::unique_ptr<MessageEncoder> encoder_;
};

}  // namespace stillwell::detail
