// RocksDB's files, through its FileSystem wrapper.

#include <rocksdb/file_system.h>

#include "simulator/disk.hpp"

namespace stillwell::simulator {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

/// `call` gets the share of it to do.
IOStatus through_disk(Access access, const std::string& path,
                      const std::function<IOStatus(double)>& call) {
  Disk* const disk = Disk::of(path);
  if (disk == nullptr) return call(1);
  IOStatus status;
  const int code = disk->perform(access, path, [&](double share) { status = call(share); });
  if (code == 0) return status;
  if (code == ENOSPC) return IOStatus::NoSpace(path);
  return IOStatus::IOError(path);
}

IOStatus sync_path(const std::string& path) {
  return through_disk(Access::Sync, path, [](double) { return IOStatus::OK(); });
}

class WrittenFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  WrittenFile(std::unique_ptr<FSWritableFile> file, std::string path)
      : FSWritableFileOwnerWrapper(std::move(file)), path_(std::move(path)) {}

  IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
    return through_disk(Access::Write, path_, [&](double share) {
      const auto size = static_cast<std::size_t>(share * static_cast<double>(data.size()));
      return target()->Append({data.data(), size}, options, debug);
    });
  }
  IOStatus Append(const Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*info*/, IODebugContext* debug) override {
    return Append(data, options, debug);
  }
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return sync_path(path_);
  }
  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return sync_path(path_);
  }

 private:
  std::string path_;
};

class TableReader final : public rocksdb::FSRandomAccessFile {
 public:
  TableReader(std::unique_ptr<FSRandomAccessFile> file, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {}

  IOStatus Read(std::uint64_t offset, std::size_t count, const IOOptions& options, Slice* result,
                char* scratch, IODebugContext* debug) const override {
    return through_disk(Access::Read, path_, [&](double) {
      return file_->Read(offset, count, options, result, scratch, debug);
    });
  }

 private:
  std::unique_ptr<FSRandomAccessFile> file_;
  std::string path_;
};

class LogReader final : public rocksdb::FSSequentialFileOwnerWrapper {
 public:
  LogReader(std::unique_ptr<FSSequentialFile> file, std::string path)
      : FSSequentialFileOwnerWrapper(std::move(file)), path_(std::move(path)) {}

  IOStatus Read(std::size_t count, const IOOptions& options, Slice* result, char* scratch,
                IODebugContext* debug) override {
    return through_disk(Access::Read, path_, [&](double) {
      return target()->Read(count, options, result, scratch, debug);
    });
  }

 private:
  std::string path_;
};

class Folder final : public rocksdb::FSDirectory {
 public:
  explicit Folder(std::string path) : path_(std::move(path)) {}

  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return sync_path(path_);
  }
  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }

 private:
  std::string path_;
};

class SimulatedFiles final : public rocksdb::FileSystemWrapper {
 public:
  SimulatedFiles() : FileSystemWrapper(FileSystem::Default()) {}

  [[nodiscard]] const char* Name() const override { return "SimulatedFiles"; }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    return open<WrittenFile>(Access::Name, path, *file,
                             [&] { return target()->NewWritableFile(path, options, file, debug); });
  }
  IOStatus ReopenWritableFile(const std::string& path, const FileOptions& options,
                              std::unique_ptr<rocksdb::FSWritableFile>* file,
                              IODebugContext* debug) override {
    return open<WrittenFile>(Access::Name, path, *file, [&] {
      return target()->ReopenWritableFile(path, options, file, debug);
    });
  }
  IOStatus NewRandomAccessFile(const std::string& path, const FileOptions& options,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                               IODebugContext* debug) override {
    return open<TableReader>(Access::Read, path, *file, [&] {
      return target()->NewRandomAccessFile(path, options, file, debug);
    });
  }
  IOStatus NewSequentialFile(const std::string& path, const FileOptions& options,
                             std::unique_ptr<rocksdb::FSSequentialFile>* file,
                             IODebugContext* debug) override {
    return open<LogReader>(Access::Read, path, *file,
                           [&] { return target()->NewSequentialFile(path, options, file, debug); });
  }
  IOStatus NewDirectory(const std::string& path, const IOOptions& /*options*/,
                        std::unique_ptr<rocksdb::FSDirectory>* folder,
                        IODebugContext* /*debug*/) override {
    *folder = std::make_unique<Folder>(path);
    return IOStatus::OK();
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    return through_disk(Access::Name, path,
                        [&](double) { return target()->DeleteFile(path, options, debug); });
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return through_disk(Access::Name, to,
                        [&](double) { return target()->RenameFile(from, to, options, debug); });
  }
  IOStatus LinkFile(const std::string& from, const std::string& to, const IOOptions& options,
                    IODebugContext* debug) override {
    return through_disk(Access::Name, to,
                        [&](double) { return target()->LinkFile(from, to, options, debug); });
  }

 private:
  template <class Wrapper, class File, class Open>
  static IOStatus open(Access access, const std::string& path, std::unique_ptr<File>& file,
                       const Open& call) {
    IOStatus status = through_disk(access, path, [&](double) { return call(); });
    file = status.ok() ? std::make_unique<Wrapper>(std::move(file), path) : nullptr;
    return status;
  }
};

}  // namespace

rocksdb::Env* rocksdb_files() {
  static const auto files = rocksdb::NewCompositeEnv(std::make_shared<SimulatedFiles>());
  return files.get();
}

}  // namespace stillwell::simulator
