#include "state/file.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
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

FileStatus status_of(const struct stat& found) {
  return {found.st_dev, found.st_ino, static_cast<std::uint64_t>(found.st_size),
          S_ISREG(found.st_mode), found.st_nlink == 0};
}

}  // namespace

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
  struct stat found{};
  if (::stat(path.c_str(), &found) == 0) return status_of(found);
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  fail("look at", path.string());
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

FileStatus File::status() const {
  struct stat found{};
  checked("look at", [&] { return ::fstat(descriptor_, &found); });
  return status_of(found);
}

std::string File::identity() const {
  const FileStatus found = status();
  std::string identity = fmt::format("{}:{}", found.device, found.inode);
#ifdef STATX_BTIME
  struct statx more{};
  if (::statx(descriptor_, "", AT_EMPTY_PATH, STATX_BTIME, &more) == 0 &&
      (more.stx_mask & STATX_BTIME) != 0) {
    identity += fmt::format(":{}.{:09}", more.stx_btime.tv_sec, more.stx_btime.tv_nsec);
  }
#endif
  return identity;
}

bool File::wait_for_input(std::chrono::milliseconds patience) const {
  pollfd request{descriptor_, POLLIN, 0};
  return checked("read", [&] { return ::poll(&request, 1, static_cast<int>(patience.count())); }) >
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
  checked("cut back", [&] { return ::ftruncate(descriptor_, static_cast<off_t>(size)); });
}

void File::sync() const {
  checked("sync", [&] { return ::fdatasync(descriptor_); });
}

bool File::try_lock() const {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  fail("lock", name_);
}

void File::unlock() const noexcept { ::flock(descriptor_, LOCK_UN); }

}  // namespace stillwell::detail
