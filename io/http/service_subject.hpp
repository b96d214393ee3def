#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "io/http/subject.hpp"

namespace stillwell::detail::http {

/// The subject of a command whose pipeline is replaced at each reload, while its server stays up.
class ServiceSubject final : public Subject {
 public:
  /// Must be called before a server is given this object.
  void show(std::shared_ptr<Subject> subject);
  /// Keeps the present status, to report while the pipeline is closed.
  void hold();
  /// Overrides the status's `phase`. An empty text ends that.
  void set_phase(std::string phase);
  /// During a check of another job, reports only the connections and outages that it began with.
  void set_checking(bool is_checking);
  void count_reload(bool has_succeeded);

  [[nodiscard]] Value store() const override { return current()->store(); }
  [[nodiscard]] Value status() const override;
  [[nodiscard]] Value own_job() const override { return current()->own_job(); }
  void read(const Use& use) override { current()->read(use); }
  void release_idle() override { current()->release_idle(); }

 private:
  [[nodiscard]] std::shared_ptr<Subject> current() const;

  mutable std::mutex mutex_;
  std::shared_ptr<Subject> subject_;
  Value held_;
  /// Members that replace those of the subject's status.
  Value connections_ = Value::object({});
  std::string phase_ = "starting";
  std::uint64_t reloads_ = 0;
  std::uint64_t reload_failures_ = 0;
};

}  // namespace stillwell::detail::http
