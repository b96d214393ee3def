#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace stillwell::detail {

struct FileStatus {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  bool regular = false;
  bool deleted = false;
  bool folder = false;
  /// In nanoseconds since 1970. `born` is 0 if the file system does not record creation times.
  std::int64_t modified = 0;
  std::int64_t born = 0;

  bool operator==(const FileStatus&) const = default;

  /// A unique identifier. If `born` is known, it stays unique when the inode is reused.
  [[nodiscard]] std::string identity() const;

  [[nodiscard]] bool same_file(const FileStatus& other) const {
    return device == other.device && inode == other.inode;
  }
};

/// An open file, used for all of Stillwell's own I/O. Failures throw `IoError` with its name.
class File {
 public:
  /// `flags` are those of open(2).
  File(const std::filesystem::path& path, int flags);
  /// Duplicates a descriptor, such as standard input.
  File(int descriptor, std::string name);
  [[nodiscard]] int descriptor() const { return descriptor_; }
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Returns `nullopt` if the file does not exist.
  static std::optional<FileStatus> status(const std::filesystem::path& path);
  /// Throws unless the file could be written or created. Has no side effects.
  static void check_writable(const std::filesystem::path& path);
  /// Syncs the parent directory, so that the file's directory entry survives a power loss.
  static void sync_name(const std::filesystem::path& path);
  static void make_folder(const std::filesystem::path& path);
  static void rename(const std::filesystem::path& from, const std::filesystem::path& to);

  [[nodiscard]] FileStatus status() const;
  [[nodiscard]] std::string identity() const { return status().identity(); }

  /// Whether a read would not block, after waiting at most `timeout`.
  [[nodiscard]] bool wait_for_input(std::chrono::milliseconds timeout) const;
  /// Reads the available bytes and returns their count, or 0 at the end of the file.
  [[nodiscard]] std::size_t read(std::span<char> into) const;
  /// Shorter than `count` only at the end of the file.
  [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t count) const;
  void seek(std::uint64_t offset) const;

  void write(std::string_view bytes) const;
  void truncate(std::uint64_t size) const;
  void sync() const;
  /// Starts to write cached data to the disk without waiting, so that a later `sync` is short.
  void start_writeback() const;

  /// Returns false if another open file holds the lock. Closing this file releases the lock.
  [[nodiscard]] bool try_lock() const;
  void unlock() const noexcept;

 private:
  template <class Call>
  auto checked(const char* action, const Call& call) const;

  int descriptor_ = -1;
  std::string name_;
};

class Descriptor {
 public:
  /// Throws `IoError`, with `errno` and the action, for a negative number.
  Descriptor(int number, const char* action);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

}  // namespace stillwell::detail
