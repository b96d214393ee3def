#include "state/format/packed_commit.hpp"

namespace stillwell::detail {
namespace {

Bucket take_bucket(ByteReader& in) {
  const auto part = [&] { return static_cast<std::uint32_t>(in.take_length()); };
  return {part(), part()};
}

}  // namespace

std::uint64_t size_of(std::span<const Changes> commit) {
  std::uint64_t size = 0;
  for (const Changes& changes : commit) size += changes.bytes().size();
  return size;
}

std::string pack(std::span<const Changes> commit) {
  Buffer packed;
  for (const Changes& changes : commit) {
    append_length(packed, changes.bucket().table);
    append_length(packed, changes.bucket().shard);
    append_text_with_length(packed, changes.bytes());
  }
  return std::string{packed.view()};
}

std::vector<Changes> unpack(std::string_view packed) {
  std::vector<Changes> commit;
  for (ByteReader in{packed}; !in.done();) {
    Changes& changes = commit.emplace_back(take_bucket(in));
    for_each_change(in.take_text(), [&](const Change& change) { changes.add(change); });
  }
  return commit;
}

void find_in_packed(std::string_view packed, const EntryKey& wanted, Version version,
                    std::vector<Version>& found) {
  for (ByteReader in{packed}; !in.done();) {
    const Bucket bucket = take_bucket(in);
    const std::string_view changes = in.take_text();
    if (bucket != wanted.bucket) continue;
    find_in_changes(changes, wanted.key, std::move(version), found);
    return;
  }
}

bool find_in_changes(std::string_view changes, std::string_view key, Version version,
                     std::vector<Version>& found) {
  for (ByteReader in{changes}; !in.done();) {
    const Change change = Changes::read(in);
    if (change.key != key) continue;
    version.value = change.value;
    found.push_back(std::move(version));
    return true;
  }
  return false;
}

}  // namespace stillwell::detail
