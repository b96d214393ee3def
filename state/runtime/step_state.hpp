#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "state/format/changes.hpp"
#include "stillwell/core/value.hpp"
#include "stillwell/state/store.hpp"

// The bytes that a host keeps for one key. See docs/format.md.

namespace stillwell::detail {

/// The contents of a store with one key. The views point into memory that the caller owns.
struct StepState {
  /// From `compress_job`. It is only compared, unless the job has changed.
  std::string_view job;
  /// As `kProgressEntry`.
  Value progress{};
  /// The encoded row schemas, by id.
  std::vector<std::string_view> schemas{};
  std::string_view key{};
  /// The key's entry in each table that has one.
  std::vector<std::pair<std::uint32_t, std::string_view>> entries{};

  /// Whether the bytes claim the current format, which is the only one that `read` takes.
  static bool is_current(std::string_view bytes);
  /// Throws `StoreError` if the bytes are corrupt.
  static StepState read(std::string_view bytes);
  [[nodiscard]] std::string bytes() const;
};

/// A job's stored description, in compact form.
std::string compress_job(const Value& description);

/// A step's state of any format, as a store in memory.
class StepStore final : public Store {
 public:
  /// Throws `StoreError` if the bytes are corrupt.
  explicit StepStore(std::string_view bytes);

  void commit(std::span<const Changes> all) override;
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const override;
  void prepare(const Retention& /*retention*/, const Operators& /*operators*/) override {}
  [[nodiscard]] std::string name() const override { return std::string{kName}; }

  /// Unset if the store has no key.
  [[nodiscard]] std::optional<std::string> key() const;
  /// The contents in the current format, under the description `job`. The stages' `tables` are
  /// renumbered as in a new store, so a state does not depend on how its job has evolved.
  [[nodiscard]] std::string bytes(std::string_view job,
                                  std::span<const std::uint32_t> tables) const;

  static constexpr std::string_view kName = "the key's state";

 private:
  std::shared_ptr<Store> contents_ = memory_store();
  std::set<Bucket> buckets_;
};

}  // namespace stillwell::detail
