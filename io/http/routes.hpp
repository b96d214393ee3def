#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

#include "io/http/subject.hpp"

namespace stillwell::detail::http {

/// What each path answers. Any thread may use it.
class Routes {
 public:
  explicit Routes(std::unique_ptr<Subject> subject) : subject_(std::move(subject)) {}

  /// Throws `Refusal`, or whatever reading the store does.
  Answer answer(const std::string& path, const Query& query);
  void tidy() { subject_->tidy(); }

 private:
  using Reading = Value (*)(const StateReader& reader, const Query& query);

  /// An object with the number of the newest commit, and then the members that `reading` gives.
  Value read(const Query& query, Reading reading);

  Value status(const Query& query);
  Value stages(const Query& query);
  Value shards(const Query& query);
  Answer health(const Query& query);

  std::unique_ptr<Subject> subject_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  int readers_ = 0;
};

}  // namespace stillwell::detail::http
