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

/// The result of `StateReader::verify`.
struct Verification {
  std::uint64_t commit = 0;
  std::uint64_t keys = 0;
  std::uint64_t problem_count = 0;
  /// The first hundred problems, each with its location.
  std::vector<std::string> problems{};
  /// The stages that were checked only against their schemas, because their operators were not
  /// available.
  std::vector<std::string> schema_only{};
};

namespace detail {

/// One page of keys, each with its state in one stage.
struct StatePage {
  struct Entry {
    /// One string per key column.
    std::vector<std::string> key;
    Value state;
  };

  std::vector<Entry> entries{};
  /// The `KeySearch::after` value for the next page, if there is one.
  std::optional<std::string> next{};
};

}  // namespace detail

/// Reads one commit of a store. Stores are self-describing, so the job's code is not needed.
class StateReader {
 public:
  /// Throws `StoreError` if nothing has been committed. States of the operators in `catalogue` are
  /// shown with their derived values.
  explicit StateReader(std::unique_ptr<Snapshot> snapshot, const Catalogue* catalogue = nullptr);

  /// For a caller that already has the stored job description and the job's operators.
  StateReader(std::unique_ptr<Snapshot> snapshot, Value job, const detail::Operators& operators);

  [[nodiscard]] const Snapshot& snapshot() const { return *snapshot_; }
  /// The job description that is recorded in the store.
  [[nodiscard]] const Value& job() const { return job_; }

  /// The commit's number, the counts of rows and keys, the job, and the positions.
  [[nodiscard]] Value info() const;

  [[nodiscard]] std::vector<std::string> stages() const;

  /// Returns a key's states by stage, or null if the key is unknown. `key` has one string per key
  /// column, and is looked up in every stage whose key has that many columns, be it the job's key
  /// or the stage's own. Throws `UsageError` if there is no such stage.
  [[nodiscard]] Value get(std::span<const std::string> key) const;

  /// Lists the retained commits that changed a key's states, oldest first. Each entry has `commit`,
  /// `time`, and the changed `states` by stage, where null means deleted. A state that no retained
  /// commit wrote comes last, without a commit. Only the last `limit` entries are returned.
  [[nodiscard]] Value history(std::span<const std::string> key,
                              const std::optional<std::string>& stage = {},
                              std::size_t limit = std::numeric_limits<std::size_t>::max()) const;

  /// Returns a page of the keys that have a state in `stage`. This method sets the table, columns
  /// and space of `search`. If the states are large, the page may be shorter than the limit.
  [[nodiscard]] detail::StatePage page(const std::string& stage, detail::KeySearch search) const;

  /// A stage's states: the key columns, the fields, and the derived values.
  [[nodiscard]] StateTable table(const std::string& stage) const;

  /// Reads every entry, and checks it against its checksum, its schema and its operator.
  [[nodiscard]] Verification verify() const;

  /// Copies the commit to a new store in `folder`, which appears only once the copy is complete.
  /// The copy has no history, and a run on it never truncates an output file.
  void backup(const std::string& folder) const;

 private:
  void check_stage(const std::string& stage) const;
  [[nodiscard]] Value show(const Value& stage, std::string_view bytes) const;

  std::unique_ptr<Snapshot> snapshot_;
  Value job_;
  std::shared_ptr<const detail::Operators> operators_;
};

}  // namespace stillwell
