#pragma once

#include <map>
#include <string>
#include <vector>

#include "state/format/changes.hpp"

namespace stillwell {

using Entries = std::map<std::string, std::string>;

inline void put(Store& store, detail::Bucket bucket, const Entries& entries) {
  std::vector<detail::Changes> commit;
  detail::Changes& changes = commit.emplace_back(bucket);
  for (const auto& [key, value] : entries) changes.put(key, value);
  store.commit(commit);
}

/// A key that is visited twice shows as a doubled value.
inline Entries scan(const Snapshot& snapshot, detail::Bucket bucket) {
  Entries entries;
  snapshot.scan(bucket, [&](auto key, auto value) { entries[std::string{key}] += value; });
  return entries;
}

/// What one `get` finds of the keys of `keys`.
inline Entries get(const Snapshot& snapshot, detail::Bucket bucket, const Entries& keys) {
  std::vector<detail::EntryKey> wanted;
  wanted.reserve(keys.size());
  for (const auto& [key, value] : keys) wanted.push_back({bucket, key});
  Entries found;
  snapshot.get(wanted,
               [&](std::size_t i, auto value) { found[std::string{wanted[i].key}] += value; });
  return found;
}

/// So many keys from 0, all with one value.
inline Entries numbered(int count, const std::string& value) {
  Entries entries;
  for (int key = 0; key < count; ++key) entries[std::to_string(key)] = value;
  return entries;
}

}  // namespace stillwell
