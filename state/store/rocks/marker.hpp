#pragma once

#include <cstdint>
#include <filesystem>

#include "core/os/file.hpp"

namespace stillwell::detail::rocks {

/// The `STILLWELL` file in a store's folder, which records the format version and a commit known to
/// be durable. RocksDB treats a truncated write-ahead log as a torn last write, so only this number
/// reveals lost commits. A `Marker` object holds the store's exclusive writer lock.
class Marker {
 public:
  /// Locks the file, first initialising the folder if it is new or empty. Locking the folder is not
  /// enough: over NFS, a lock applies to other hosts only if the file is open for writing.
  explicit Marker(const std::filesystem::path& folder);
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker();

  static bool is_in(const std::filesystem::path& path);
  /// Throws what the constructor would for a folder that is not a store yet, and creates nothing.
  static void check_creatable(const std::filesystem::path& folder);

  /// Returns the recorded commit. Throws `StoreError` unless this release can read the store.
  static std::uint64_t read(const std::filesystem::path& folder);

  /// Records a commit that is already durable. No sync is needed: a stale number only checks less.
  void record(std::uint64_t commit) const;
  void sync() const { file_.sync(); }
  [[nodiscard]] bool is_deleted() const { return file_.status().deleted; }

 private:
  File file_;
};

}  // namespace stillwell::detail::rocks
