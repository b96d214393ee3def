#include "core/os/file.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <limits>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"

namespace stillwell::detail {
namespace {

[[noreturn]] void fail(const char* action, const std::string& name) {
  const int code = errno;
  throw IoError(
      fmt::format("cannot {} {}: {}", action, name, std::generic_category().message(code)), code);
}

constexpr std::int64_t kSecond = 1'000'000'000;

/// Like stat(2). An empty path means the open file `at` itself.
int stat_at(int at, const char* path, FileStatus& status) {
  const auto nanoseconds = [](const auto& time) {
    constexpr std::int64_t kLimit = (std::numeric_limits<std::int64_t>::max() / kSecond) - 1;
    return (std::clamp<std::int64_t>(time.tv_sec, -kLimit, kLimit) * kSecond) + time.tv_nsec;
  };
#ifdef STATX_BTIME
  struct statx found{};
  const int flags = at == AT_FDCWD ? 0 : AT_EMPTY_PATH;
  const int result = ::statx(at, path, flags, STATX_BASIC_STATS | STATX_BTIME, &found);
  status = {makedev(found.stx_dev_major, found.stx_dev_minor),
            found.stx_ino,
            found.stx_size,
            S_ISREG(found.stx_mode),
            found.stx_nlink == 0,
            S_ISDIR(found.stx_mode),
            nanoseconds(found.stx_mtime),
            (found.stx_mask & STATX_BTIME) != 0 ? nanoseconds(found.stx_btime) : 0};
#else
  struct stat found{};
  const int result = at == AT_FDCWD ? ::stat(path, &found) : ::fstat(at, &found);
  status = {found.st_dev,
            found.st_ino,
            static_cast<std::uint64_t>(found.st_size),
            S_ISREG(found.st_mode),
            found.st_nlink == 0,
            S_ISDIR(found.st_mode),
            nanoseconds(found.st_mtim)};
#endif
  return result;
}

}  // namespace

std::string FileStatus::identity() const {
  if (born == 0) return fmt::format("{}:{}", device, inode);
  return fmt::format("{}:{}:{}.{:09}", device, inode, born / kSecond, born % kSecond);
}

template <class Call>
auto File::checked(const char* action, const Call& call) const {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) fail(action, name_);
  }
}

File::File(const std::filesystem::path& path, int flags) : name_(path.string()) {
  descriptor_ = checked("open", [&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); });
}

File::File(int descriptor, std::string name) : name_(std::move(name)) {
  descriptor_ = checked("open", [&] { return ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0); });
}

File::File(File&& other) noexcept { *this = std::move(other); }

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::optional<FileStatus> File::status(const std::filesystem::path& path) {
  FileStatus found;
  if (stat_at(AT_FDCWD, path.c_str(), found) == 0) return found;
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  fail("stat", path.string());
}

void File::check_writable(const std::filesystem::path& path) {
  if (::access(path.c_str(), W_OK) == 0) return;
  if (errno == ENOENT && ::access((path.parent_path() / ".").c_str(), W_OK) == 0) return;
  fail("write", path.string());
}

void File::sync_name(const std::filesystem::path& path) {
  const File folder{std::filesystem::canonical(path).parent_path(), O_RDONLY | O_DIRECTORY};
  folder.checked("sync", [&] { return ::fsync(folder.descriptor_); });
}

void File::make_folder(const std::filesystem::path& path) {
  if (::mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) fail("create the folder", path.string());
}

void File::rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) fail("rename", from.string());
}

FileStatus File::status() const {
  FileStatus found;
  checked("stat", [&] { return stat_at(descriptor_, "", found); });
  return found;
}

bool File::wait_for_input(std::chrono::milliseconds timeout) const {
  pollfd request{descriptor_, POLLIN, 0};
  return checked("read", [&] { return ::poll(&request, 1, static_cast<int>(timeout.count())); }) >
         0;
}

std::size_t File::read(std::span<char> into) const {
  return static_cast<std::size_t>(
      checked("read", [&] { return ::read(descriptor_, into.data(), into.size()); }));
}

std::string File::read_at(std::uint64_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  std::size_t done = 0;
  while (done < count) {
    const auto got = checked("read", [&] {
      return ::pread(descriptor_, &bytes[done], count - done, static_cast<off_t>(offset + done));
    });
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  bytes.resize(done);
  return bytes;
}

void File::seek(std::uint64_t offset) const {
  checked("seek in", [&] { return ::lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET); });
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    bytes.remove_prefix(static_cast<std::size_t>(
        checked("write", [&] { return ::write(descriptor_, bytes.data(), bytes.size()); })));
  }
}

void File::truncate(std::uint64_t size) const {
  // After a file is truncated to zero, ext4 makes close(2) wait for the disk.
  if (size == 0 && status().size == 0) return;
  checked("truncate", [&] { return ::ftruncate(descriptor_, static_cast<off_t>(size)); });
}

void File::sync() const {
  checked("sync", [&] { return ::fdatasync(descriptor_); });
}

// It is only a hint. `sync` reports any error.
void File::start_writeback() const { ::sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

bool File::try_lock() const {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  fail("lock", name_);
}

void File::unlock() const noexcept { ::flock(descriptor_, LOCK_UN); }

Descriptor::Descriptor(int number, const char* action) : number_(number) {
  const int code = errno;
  if (number >= 0) return;
  throw IoError(fmt::format("cannot {}: {}", action, std::generic_category().message(code)), code);
}

Descriptor::~Descriptor() { ::close(number_); }

}  // namespace stillwell::detail
