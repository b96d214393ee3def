#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/store.hpp"
#include "stillwell/state/table.hpp"

namespace stillwell {

/// What a check of a whole store has found.
struct Verification {
  std::uint64_t commit = 0;
  std::uint64_t keys = 0;
  std::uint64_t problem_count = 0;
  /// The first hundred, each with its place.
  std::vector<std::string> problems{};
  /// The stages that were checked by their schemas alone, for want of their operators.
  std::vector<std::string> schema_only{};
};

namespace detail {

/// Some keys, each with its state in one stage.
struct StatePage {
  struct Entry {
    /// A text for each key column.
    std::vector<std::string> key;
    Value state;
  };

  std::vector<Entry> entries{};
  /// What to give as `KeySearch::after` for the next page, if there is one.
  std::optional<std::string> next{};
};

}  // namespace detail

/// Reads one commit of a store by the store's own description, without the job that wrote it.
class StateReader {
 public:
  /// Throws `StoreError` if nothing has been committed. States of the operators in `catalogue` are
  /// shown with their derived values.
  explicit StateReader(std::unique_ptr<Snapshot> snapshot, const Catalogue* catalogue = nullptr);

  /// For a caller that has the store's description of its job already, and the job's operators.
  StateReader(std::unique_ptr<Snapshot> snapshot, Value job, const detail::Operators& operators);

  [[nodiscard]] const Snapshot& snapshot() const { return *snapshot_; }
  /// The store's description of its job.
  [[nodiscard]] const Value& job() const { return job_; }

  /// The commit's number, the counts of rows and keys, the job, and the positions.
  [[nodiscard]] Value info() const;

  [[nodiscard]] std::vector<std::string> stages() const;

  /// A key's states by stage, or null if the key is unknown. `key` has a text for each key column.
  [[nodiscard]] Value get(std::span<const std::string> key) const;

  /// A list of the retained commits that changed a key's states, oldest first. Each has `commit`,
  /// `time`, and those `states` by stage, where null is a deletion. A state that no retained commit
  /// wrote comes last, with no commit. Of more than `limit`, only the last are given.
  [[nodiscard]] Value history(std::span<const std::string> key,
                              const std::optional<std::string>& stage = {},
                              std::size_t limit = std::numeric_limits<std::size_t>::max()) const;

  /// The keys that have a state in a stage. The search's table and columns are filled in here. A
  /// page of large states ends before its limit.
  [[nodiscard]] detail::StatePage page(const std::string& stage, detail::KeySearch search) const;

  /// A stage's states: the key columns, the fields, and the derived values.
  [[nodiscard]] StateTable table(const std::string& stage) const;

  /// Reads every entry, and checks it against its checksum, its schema and its operator.
  [[nodiscard]] Verification verify() const;

  /// Copies the commit to a new store in a folder, which appears only once it is whole. The copy
  /// has no history, and never cuts an output file back.
  void backup(const std::string& folder) const;

 private:
  void check_stage(const std::string& stage) const;
  [[nodiscard]] Value show(const Value& stage, std::string_view bytes) const;

  std::unique_ptr<Snapshot> snapshot_;
  Value job_;
  std::shared_ptr<const detail::Operators> operators_;
};

}  // namespace stillwell
