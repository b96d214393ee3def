#pragma once

#include <map>
#include <string>
#include <vector>

#include "stillwell/state/store.hpp"

namespace stillwell {

using Entries = std::map<std::string, std::string>;

inline void put(Store& store, Bucket bucket, const Entries& entries) {
  std::vector<Changes> commit;
  Changes& changes = commit.emplace_back(bucket);
  for (const auto& [key, value] : entries) changes.put(key, value);
  store.commit(commit);
}

/// A key that is visited twice shows as a doubled value.
inline Entries scan(const Snapshot& snapshot, Bucket bucket) {
  Entries entries;
  snapshot.scan(bucket, [&](auto key, auto value) { entries[std::string{key}] += value; });
  return entries;
}

}  // namespace stillwell
