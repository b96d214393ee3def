#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "stillwell/state/sink.hpp"

namespace stillwell {

/// A destination that cannot roll back, such as a queue. It receives numbered batches, each only
/// after it is committed. A batch is sent again if a crash may have interrupted its delivery. For
/// exactly-once delivery, store the last batch number atomically with the rows.
class Publisher {
 public:
  virtual ~Publisher() = default;

  /// The name used in messages, and under which the outbox is stored.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The number of the last batch that the destination has, if known.
  virtual std::optional<std::int64_t> published() { return std::nullopt; }
  /// Must return only once the rows are durable. Batches are numbered from 1 over the store's life.
  virtual void publish(std::int64_t number, Table rows) = 0;
};

/// Returns a sink that stores rows in the commit, and publishes them once the commit is durable.
/// The outbox holds one batch of at most about 16 MiB. `publisher` must outlive the sink.
std::unique_ptr<Sink> outbox_sink(Publisher& publisher);
/// The same, but the sink owns the publisher.
std::unique_ptr<Sink> outbox_sink(std::shared_ptr<Publisher> publisher);

}  // namespace stillwell
