#pragma once

#include <memory>
#include <span>
#include <string>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/store.hpp"

namespace stillwell {

/// Reads one commit of a store by the store's own description, without the job that wrote it.
class StateReader {
 public:
  /// Throws `StoreError` if nothing has been committed. States of the operators in `catalogue` are
  /// shown with their derived values; the catalogue must outlive the reader.
  explicit StateReader(std::unique_ptr<Snapshot> snapshot, const Catalogue* catalogue = nullptr);

  /// The commit's number, the counts of rows and keys, the job, and the positions.
  [[nodiscard]] Value info() const;

  /// A key's states by stage, or null if the key is unknown. `key` has a text for each key column.
  [[nodiscard]] Value get(std::span<const std::string> key) const;

 private:
  std::unique_ptr<Snapshot> snapshot_;
  const Catalogue* catalogue_;
  Value job_;
};

}  // namespace stillwell
