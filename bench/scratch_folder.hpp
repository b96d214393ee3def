#pragma once

#include <filesystem>
#include <string>

#include <unistd.h>

namespace stillwell::bench {

/// A folder for one store, removed at the end. It must be on a real disk, or syncs cost nothing.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent)
      : path_(parent / ("stillwell-bench-" + std::to_string(getpid()))) {}
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace stillwell::bench
