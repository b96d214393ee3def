#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stillwell/core/key_index.hpp"
#include "stillwell/state/lookup.hpp"

namespace stillwell::detail {

/// A lookup's table in memory, by key. Keys have no `KeySpace` prefix.
class LookupRows {
 public:
  explicit LookupRows(std::span<const OutputColumn> outputs);

  /// Adds a row from its stored form. Returns false if the key is there already.
  bool add(std::string_view key, std::string_view bytes);

  [[nodiscard]] std::size_t size() const { return index_.size(); }
  /// The key's row in `columns`. Row 0 is all missing, and is that of any unknown key.
  [[nodiscard]] std::uint32_t find(std::string_view key) const {
    const std::optional<Slot> slot = index_.find(key);
    return slot ? *slot + 1 : 0;
  }
  [[nodiscard]] const std::vector<OwnedColumn>& columns() const { return columns_; }

  [[nodiscard]] std::string key(std::uint32_t row) const;
  [[nodiscard]] std::string bytes(std::uint32_t row) const;

 private:
  KeyIndex index_;
  std::vector<OwnedColumn> columns_;
};

/// The `Signature::definition` of a lookup.
struct LookupDefinition {
  std::shared_ptr<const Table> table;
  std::string path;

  // These are set once the stage's key is known.
  std::vector<std::string> key{};
  std::shared_ptr<const LookupRows> rows{};
  std::uint64_t fingerprint = 0;
};

inline const LookupDefinition& lookup_of(const AnyOperator& op) {
  return *static_cast<const LookupDefinition*>(op.signature().definition.get());
}

/// The lookup for a stage with these key columns. Throws `UsageError` if the table lacks one of
/// them, or has a key that is missing or repeated.
AnyOperator index_lookup(const AnyOperator& op, const std::vector<std::string>& key);

}  // namespace stillwell::detail
