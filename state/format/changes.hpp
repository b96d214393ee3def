#pragma once

#include <compare>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/state/store.hpp"

// The arguments of `Store` and `Snapshot`.

namespace stillwell::detail {

/// A store maps (bucket, key) to bytes. A bucket is the part of one table that is in one shard.
struct Bucket {
  std::uint32_t table = 0;
  std::uint32_t shard = 0;

  auto operator<=>(const Bucket&) const = default;
};

/// A key's new value, or its deletion.
struct Change {
  std::string_view key;
  std::optional<std::string_view> value;
};

/// What one commit changes in one bucket. A key appears at most once.
class Changes {
 public:
  explicit Changes(Bucket bucket) : bucket_(bucket) {}

  void put(std::string_view key, std::string_view value) {
    append_text_with_length(bytes_, key);
    append_length(bytes_, value.size() + 1);
    bytes_.append(value);
  }
  void erase(std::string_view key) {
    append_text_with_length(bytes_, key);
    append_length(bytes_, 0);
  }

  void add(const Change& change) {
    change.value ? put(change.key, *change.value) : erase(change.key);
  }

  void reserve(std::size_t bytes) { bytes_.reserve(bytes); }

  [[nodiscard]] Bucket bucket() const { return bucket_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_.view(); }

  /// Reads the next change from the result of `bytes`.
  static Change read(ByteReader& in) {
    const std::string_view key = in.take_text();
    const std::uint64_t length = in.take_length();
    if (length == 0) return {key, std::nullopt};
    return {key, in.take(length - 1)};
  }

 private:
  Bucket bucket_;
  Buffer bytes_;
};

/// Calls `visit` with each change in the result of `Changes::bytes`.
template <class Visit>
void for_each_change(std::string_view bytes, const Visit& visit) {
  for (ByteReader in{bytes}; !in.done();) visit(Changes::read(in));
}

struct EntryKey {
  Bucket bucket;
  std::string_view key;
};

/// What one commit did to a key.
struct Version {
  std::uint64_t commit = 0;
  /// The commit's wall-clock time.
  Time time = kNoTime;
  /// Nullopt if the commit deleted the key.
  std::optional<std::string> value{};
};

/// A query for one page of a table's keys, across all shards.
struct KeySearch {
  std::uint32_t table = 0;
  /// How many columns a key has.
  std::size_t columns = 1;
  /// Values of the leading key columns. The last value is matched as a prefix.
  std::vector<std::string> prefix{};
  /// The last key of the previous page.
  std::optional<std::string> after{};
  std::size_t limit = 1;
  /// Called periodically. It may throw to cancel the search.
  std::function<void()> check = [] {};
  /// The `KeySpace::prefix` of the table's keys.
  std::string space{};
};

/// A store retains at least the latest commits that are within all of these limits.
struct Retention {
  static constexpr std::uint64_t kCommits = 10'000;

  /// The maximum age, relative to the newest commit.
  Duration span{};
  std::uint64_t bytes = 0;

  /// Whether to retain a commit that has `later` successors, and `total` bytes including theirs.
  [[nodiscard]] bool keeps(Duration age, std::uint64_t later, std::uint64_t total) const {
    return age < span && later < kCommits && total <= bytes;
  }
};

/// Maps each stage's state table to its operator.
struct Operators : std::map<std::uint32_t, AnyOperator> {};

}  // namespace stillwell::detail
