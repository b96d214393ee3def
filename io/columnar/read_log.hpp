#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "io/tracking/listing.hpp"
#include "stillwell/state/positions.hpp"

namespace stillwell::detail {

/// How far each Parquet or Arrow file has been read.
class ReadLog {
 public:
  struct Entry {
    std::string identity;
    /// The whole file, whose last bytes describe all its row groups.
    Prefix content;
    std::int64_t rows = 0;
    bool finished = false;
  };

  ReadLog() = default;
  explicit ReadLog(const Positions& positions);

  /// Returns a file's entry, also if it was renamed or moved, or a new one that is not recorded
  /// yet. Throws `InputError` if its path was read with other contents, unless `is_new_input`.
  Entry find(const FileEntry& file, const File& opened, bool is_new_input);
  void record(const std::string& path, const Entry& entry);
  /// Sets the positions that have changed since the last call.
  void mark(Positions& positions);

 private:
  std::map<std::string, Entry> by_path_;
  std::multimap<std::string, std::string> paths_by_fingerprint_;
  std::set<std::string> changed_;
};

}  // namespace stillwell::detail
