#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "stillwell/state/sink.hpp"

namespace stillwell {

/// A destination that cannot take rows back, such as a queue. It is given numbered batches, each
/// only once it is committed, and the same batch again if a crash may have cut its delivery short.
/// So it has each row exactly once if it keeps the last number along with the rows.
class Publisher {
 public:
  virtual ~Publisher() = default;

  /// What messages call it, and what its outbox is stored under.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The number of the last batch that it has, if it can tell.
  virtual std::optional<std::int64_t> published() { return std::nullopt; }
  /// Returns once the rows are safe. Batches count from 1, over the store's life.
  virtual void publish(std::int64_t number, Table rows) = 0;
};

/// A sink that puts its rows in the commit, and publishes them from there. The outbox has one batch
/// of at most about 16 MiB. The publisher must outlive the sink.
std::unique_ptr<Sink> outbox_sink(Publisher& publisher);

}  // namespace stillwell
