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

  /// If the file at `path` was read under another name, moves its entry. `fresh` describes the
  /// file as if it were new. Call this for all of a listing before `find`.
  void follow_move(const std::string& path, const Entry& fresh, bool is_new_input);
  /// Returns a file's entry, or `fresh`. Throws `InputError` if its path was read with other
  /// contents, unless `is_new_input`.
  [[nodiscard]] Entry find(const FileEntry& file, const Entry& fresh, bool is_new_input) const;
  void record(const std::string& path, const Entry& entry);
  /// Sets the positions that have changed since the last call.
  void mark(Positions& positions);

 private:
  std::map<std::string, Entry> by_path_;
  std::multimap<std::string, std::string> paths_by_fingerprint_;
  std::set<std::string> changed_;
};

}  // namespace stillwell::detail
