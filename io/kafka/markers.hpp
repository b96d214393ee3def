#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/kafka/client.hpp"

namespace stillwell::detail::kafka {

/// Says, in the transaction that published it, which batch of which store that was.
struct Marker {
  std::string store;
  std::int64_t batch = 0;
  /// A large batch takes several transactions. These are the bytes of its outbox that this one
  /// had, where 0 for `to` means up to the end.
  std::int64_t from = 0;
  std::int64_t to = 0;

  [[nodiscard]] std::string text() const;
  bool operator==(const Marker&) const = default;
};

/// Reads the markers of one transactional id. They are in partition 0, with the id as their key.
class Markers {
 public:
  Markers(Address address, std::string id) : address_(std::move(address)), id_(std::move(id)) {}

  /// The last that was written, whether or not its transaction was committed. Makes the topic if it
  /// is new, as replicated as the output, and throws `UsageError` unless it is compacted.
  const std::optional<Marker>& newest();
  /// Whether that one's transaction was committed. It must be over. This waits for any other
  /// producer's open transaction that comes before it, and would hide it.
  [[nodiscard]] bool newest_is_committed() const;

 private:
  Address address_;
  std::string id_;
  bool has_topic_ = false;
  std::int64_t next_ = 0;
  std::optional<Marker> newest_;
  /// A batch that was sent again has several markers. These are the offsets of the outer two.
  std::int64_t first_ = 0;
  std::int64_t last_ = 0;
};

}  // namespace stillwell::detail::kafka
