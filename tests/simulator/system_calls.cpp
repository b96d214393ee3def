// The linker sends the library's own system calls here, so the product needs no seam for them.

#include <cerrno>
#include <string>

#include <fcntl.h>
#include <unistd.h>

#include "simulator/disk.hpp"

namespace stillwell::simulator {
namespace {

fs::path path_of(int descriptor) {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

/// `call` gets the share of it to do.
template <class Call>
auto on_disk(Access access, const fs::path& path, const Call& call) {
  Disk* const disk = Disk::of(path);
  if (disk == nullptr) return call(1.0);
  decltype(call(1.0)) result = -1;
  int own = 0;
  const int code = disk->perform(access, path, [&](double share) {
    result = call(share);
    own = errno;
  });
  errno = code != 0 ? code : own;
  return code != 0 ? -1 : result;
}

/// Nothing here needs to reach a real disk.
int sync_file(int descriptor) {
  return on_disk(Access::Sync, path_of(descriptor), [](double) { return 0; });
}

}  // namespace

// NOLINTBEGIN(*-identifier, *-identifier-naming, misc-use-internal-linkage)
extern "C" {

int __real_open(const char* path, int flags, mode_t mode);
ssize_t __real_read(int descriptor, void* bytes, size_t count);
ssize_t __real_pread(int descriptor, void* bytes, size_t count, off_t offset);
ssize_t __real_write(int descriptor, const void* bytes, size_t count);
int __real_ftruncate(int descriptor, off_t size);
int __real_mkdir(const char* path, mode_t mode);
int __real_rename(const char* from, const char* to);

int __wrap_open(const char* path, int flags, mode_t mode) {
  int opened = -1;
  const int result = on_disk((flags & O_CREAT) != 0 ? Access::Name : Access::Read, path,
                             [&](double) { return opened = __real_open(path, flags, mode); });
  if (result < 0 && opened >= 0) ::close(opened);
  return result;
}

ssize_t __wrap_read(int descriptor, void* bytes, size_t count) {
  return on_disk(Access::Read, path_of(descriptor),
                 [&](double) { return __real_read(descriptor, bytes, count); });
}

ssize_t __wrap_pread(int descriptor, void* bytes, size_t count, off_t offset) {
  return on_disk(Access::Read, path_of(descriptor),
                 [&](double) { return __real_pread(descriptor, bytes, count, offset); });
}

ssize_t __wrap_write(int descriptor, const void* bytes, size_t count) {
  return on_disk(Access::Write, path_of(descriptor), [&](double share) {
    // A write that does not append is the marker's, which is within a sector and cannot be torn.
    if ((::fcntl(descriptor, F_GETFL) & O_APPEND) == 0) share = share < 0.5 ? 0 : 1;
    return __real_write(descriptor, bytes, static_cast<size_t>(share * static_cast<double>(count)));
  });
}

int __wrap_ftruncate(int descriptor, off_t size) {
  return on_disk(Access::Step, path_of(descriptor),
                 [&](double) { return __real_ftruncate(descriptor, size); });
}

int __wrap_mkdir(const char* path, mode_t mode) {
  return on_disk(Access::Name, path, [&](double) { return __real_mkdir(path, mode); });
}

int __wrap_rename(const char* from, const char* to) {
  return on_disk(Access::Name, to, [&](double) { return __real_rename(from, to); });
}

int __wrap_fsync(int descriptor) { return sync_file(descriptor); }
int __wrap_fdatasync(int descriptor) { return sync_file(descriptor); }
}
// NOLINTEND(*-identifier, *-identifier-naming, misc-use-internal-linkage)

}  // namespace stillwell::simulator
