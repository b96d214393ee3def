#include "io/http/service_subject.hpp"

#include "core/os/connection_status.hpp"

namespace stillwell::detail::http {

std::shared_ptr<Subject> ServiceSubject::current() const {
  const std::scoped_lock lock{mutex_};
  return subject_;
}

void ServiceSubject::show(std::shared_ptr<Subject> subject) {
  const std::scoped_lock lock{mutex_};
  subject_ = std::move(subject);
}

void ServiceSubject::hold() {
  Value last = current()->status();
  last.set("failed", false);  // The next pipeline resumes from the last commit.
  const std::scoped_lock lock{mutex_};
  held_ = std::move(last);
}

void ServiceSubject::set_phase(std::string phase) {
  const std::scoped_lock lock{mutex_};
  phase_ = std::move(phase);
}

void ServiceSubject::set_checking(bool is_checking) {
  const std::scoped_lock lock{mutex_};
  connections_ = Value::object({});
  if (!is_checking) return;
  connections_.set("outages", Value::strings(ConnectionStatus::outages()));
  connections_.set("connections", ConnectionStatus::connections());
}

void ServiceSubject::count_reload(bool has_succeeded) {
  const std::scoped_lock lock{mutex_};
  ++(has_succeeded ? reloads_ : reload_failures_);
}

Value ServiceSubject::status() const {
  Value status = current()->status();
  const std::scoped_lock lock{mutex_};
  if (status.is_null()) status = held_;
  if (status.is_null()) return status;
  for (const auto& [name, value] : connections_.as_object()) status.set(name, value);
  if (!phase_.empty()) status.set("phase", phase_);
  if (status["phase"] == Value{"idle"}) status.set("phase", "stopping");  // The run has ended.
  status.set("reloads", reloads_);
  status.set("reload_failures", reload_failures_);
  return status;
}

}  // namespace stillwell::detail::http
