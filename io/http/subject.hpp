#pragma once

#include <functional>
#include <memory>
#include <string>

#include "io/http/message.hpp"
#include "stillwell/state/pipeline.hpp"
#include "stillwell/state/reader.hpp"

namespace stillwell::detail::http {

/// The data that a server exposes: a pipeline in this process, or a store. Thread-safe.
class Subject {
 public:
  using Use = std::function<void(const StateReader&)>;

  virtual ~Subject() = default;

  /// The store's name for messages, or null if there is no store.
  [[nodiscard]] virtual Value store() const = 0;
  /// As `StatusMonitor::status`: null unless the job is running.
  [[nodiscard]] virtual Value status() const = 0;
  /// The job description of an in-process pipeline, even before its first commit. Otherwise null.
  [[nodiscard]] virtual Value own_job() const { return {}; }
  /// Calls `use` with the newest commit. Throws `HttpError` if there is none.
  virtual void read(const Use& use) = 0;
  /// Releases cached resources that have expired.
  virtual void release_idle() {}
};

std::unique_ptr<Subject> subject_of(const Pipeline& pipeline);
/// Throws `UsageError` or `StoreError` if no store can be read there.
std::unique_ptr<Subject> subject_of(const std::string& location, const Catalogue* catalogue);
/// A group's store, with the statistics of the member in this process.
std::unique_ptr<Subject> subject_of(const std::string& location, const Catalogue* catalogue,
                                    std::function<Stats()> member);

}  // namespace stillwell::detail::http
