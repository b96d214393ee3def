#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

#include "io/http/subject.hpp"

namespace stillwell::detail::http {

/// Dispatches requests by path. Thread-safe.
class Routes {
 public:
  explicit Routes(std::shared_ptr<Subject> subject) : subject_(std::move(subject)) {}

  /// Throws `HttpError`, or any error from reading the store.
  HttpResponse answer(const std::string& path, const Query& query);
  void release_idle() { subject_->release_idle(); }

 private:
  using ReadHandler = Value (*)(const StateReader& reader, const Query& query);

  /// Returns an object with the newest commit's number, followed by the members from `reading`.
  Value read(const Query& query, ReadHandler reading);

  Value status(const Query& query);
  Value stages(const Query& query);
  Value shards(const Query& query);
  /// With `needs_ready`, a job that is starting, reloading or stopping also fails.
  HttpResponse health(const Query& query, bool needs_ready);

  std::shared_ptr<Subject> subject_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  int readers_ = 0;
};

}  // namespace stillwell::detail::http
