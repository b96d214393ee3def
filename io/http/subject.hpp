#pragma once

#include <functional>
#include <memory>
#include <string>

#include "io/http/message.hpp"
#include "stillwell/state/pipeline.hpp"
#include "stillwell/state/reader.hpp"

namespace stillwell::detail::http {

/// What a server shows: a pipeline of this process, or a store. Any thread may use it.
class Subject {
 public:
  using Use = std::function<void(const StateReader&)>;

  virtual ~Subject() = default;

  /// What messages call the store, or null if there is none.
  [[nodiscard]] virtual Value store() const = 0;
  /// As `StatusMonitor::status`: null unless the job is running.
  [[nodiscard]] virtual Value status() const = 0;
  /// The description of a job that may have no commit, or else null.
  [[nodiscard]] virtual Value own_job() const { return {}; }
  /// Calls `use` with the newest commit. Throws `Refusal` if there is none.
  virtual void read(const Use& use) = 0;
  /// Lets go of what is no longer of use.
  virtual void tidy() {}
};

std::unique_ptr<Subject> subject_of(const Pipeline& pipeline);
/// Throws `UsageError` or `StoreError` if no store can be read there.
std::unique_ptr<Subject> subject_of(const std::string& location, const Catalogue* catalogue);
/// A group's store, with the counts of the member in this process.
std::unique_ptr<Subject> subject_of(const std::string& location, const Catalogue* catalogue,
                                    std::function<Stats()> member);

}  // namespace stillwell::detail::http
