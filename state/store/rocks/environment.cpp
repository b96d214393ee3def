#include "state/store/rocks/environment.hpp"

#include <chrono>
#include <filesystem>
#include <utility>

namespace stillwell::detail::rocks {
namespace {

class GuardedFile final : public rocksdb::WritableFileWrapper {
 public:
  GuardedFile(std::unique_ptr<WritableFile> file, Environment& environment)
      : WritableFileWrapper(file.get()), file_(std::move(file)), environment_(&environment) {}

  rocksdb::Status Append(const rocksdb::Slice& data) override {
    return environment_->attempt([&] { return file_->Append(data); });
  }
  rocksdb::Status Append(const rocksdb::Slice& data,
                         const rocksdb::DataVerificationInfo& /*info*/) override {
    return Append(data);
  }
  rocksdb::Status Flush() override {
    return environment_->attempt([&] { return file_->Flush(); });
  }
  rocksdb::Status Sync() override {
    return environment_->attempt([&] { return file_->Sync(); });
  }
  rocksdb::Status Fsync() override {
    return environment_->attempt([&] { return file_->Fsync(); });
  }

 private:
  std::unique_ptr<WritableFile> file_;
  Environment* environment_;
};

}  // namespace

bool is_log_or_manifest(const std::string& path) {
  const std::string name = std::filesystem::path{path}.filename();
  return name.ends_with(".log") || name.starts_with("MANIFEST-");
}

rocksdb::Status Environment::failure() const {
  return has_failed_ ? rocksdb::Status::IOError(failure_) : rocksdb::Status::OK();
}

rocksdb::Status Environment::attempt(const std::function<rocksdb::Status()>& change) {
  if (has_failed_) return rocksdb::Status::OK();
  if (const rocksdb::Status status = change(); !status.ok()) {
    const std::scoped_lock lock{mutex_};
    if (!has_failed_) failure_ = status.getState() != nullptr ? status.getState() : "";
    has_failed_ = true;
  }
  return rocksdb::Status::OK();
}

rocksdb::Status Environment::NewWritableFile(const std::string& path,
                                             std::unique_ptr<rocksdb::WritableFile>* file,
                                             const rocksdb::EnvOptions& options) {
  if (has_failed_) return failure();
  rocksdb::Status status = EnvWrapper::NewWritableFile(path, file, options);
  if (status.ok() && is_log_or_manifest(path)) {
    *file = std::make_unique<GuardedFile>(std::move(*file), *this);
  }
  return status;
}

rocksdb::Status Environment::DeleteFile(const std::string& path) {
  return has_failed_ ? failure() : EnvWrapper::DeleteFile(path);
}

rocksdb::Status Environment::RenameFile(const std::string& from, const std::string& to) {
  return has_failed_ ? failure() : EnvWrapper::RenameFile(from, to);
}

void Environment::Schedule(void (*job)(void*), void* argument, Priority /*priority*/, void* /*tag*/,
                           void (* /*cancel*/)(void*)) {
  const std::scoped_lock lock{mutex_};
  jobs_.remove_if([](const std::future<void>& running) {
    return running.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
  });
  jobs_.push_back(std::async(std::launch::async, job, argument));
}

}  // namespace stillwell::detail::rocks
