#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/kafka/client.hpp"

namespace stillwell::detail::kafka {

/// A message that identifies the store and the batch that its transaction published.
struct Marker {
  std::string store;
  std::int64_t batch = 0;
  /// The byte range of the outbox that this transaction published, since a large batch needs
  /// several transactions. A `to` of 0 means the end of the outbox.
  std::int64_t from = 0;
  std::int64_t to = 0;

  [[nodiscard]] std::string text() const;
  bool operator==(const Marker&) const = default;
};

/// Reads the markers of one transactional id. They are in partition 0, with the id as their key.
class Markers {
 public:
  Markers(Address address, std::string id) : address_(std::move(address)), id_(std::move(id)) {}

  /// The last marker written, committed or not. Creates a missing marker topic with the output's
  /// replication factor. Throws `UsageError` if the topic is not compacted.
  const std::optional<Marker>& newest();
  /// Whether the newest marker's transaction, which must have ended, was committed. Waits for any
  /// earlier open transaction of another producer, which would hide the marker.
  [[nodiscard]] bool newest_is_committed() const;

 private:
  Address address_;
  std::string id_;
  bool has_topic_ = false;
  std::int64_t next_ = 0;
  std::optional<Marker> newest_;
  /// The offsets of the first and last copies of the newest marker. A resent batch has several.
  std::int64_t first_ = 0;
  std::int64_t last_ = 0;
};

}  // namespace stillwell::detail::kafka
