#pragma once

#include <cstdint>
#include <filesystem>

#include "core/os/file.hpp"

namespace stillwell::detail::rocks {

/// The file `STILLWELL` in a store's folder. It has the format's version, and the number of a
/// commit that is known to be durable. RocksDB takes a log that was cut for a torn last write, so
/// only this number shows that a store has gone back in time.
///
/// An object of this class is the store's one writer.
class Marker {
 public:
  /// Locks the file, and first makes the folder a store if it is new or empty. A lock on the folder
  /// would not do: over NFS, only a file that is open for writing is locked for other hosts too.
  explicit Marker(const std::filesystem::path& folder);
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker();

  /// Whether the path is a store's folder.
  static bool is_in(const std::filesystem::path& path);

  /// The noted commit. Throws `StoreError` unless the folder has a store that this release reads.
  static std::uint64_t read(const std::filesystem::path& folder);

  /// Call it once the commit is durable. It need not be synced: an old number only checks less.
  void note(std::uint64_t commit) const;
  void sync() const { file_.sync(); }
  [[nodiscard]] bool is_deleted() const { return file_.status().deleted; }

 private:
  File file_;
};

}  // namespace stillwell::detail::rocks
