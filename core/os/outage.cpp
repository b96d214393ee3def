#include "core/os/outage.hpp"

#include <map>
#include <mutex>
#include <utility>

namespace stillwell::detail {
namespace {

struct Outages {
  std::mutex mutex;
  std::map<const Outage*, std::string> reasons;
  std::function<void(const std::string&)> listener;
};

/// It is never destroyed, since a store may be closed as the process exits.
Outages& outages() {
  static auto* const all = new Outages;
  return *all;
}

}  // namespace

void Outage::report(const std::string& reason) const {
  Outages& all = outages();
  const std::scoped_lock lock{all.mutex};
  if (all.reasons.empty() && all.listener) all.listener(reason);
  all.reasons[this] = reason;
}

void Outage::end() const noexcept {
  const std::scoped_lock lock{outages().mutex};
  outages().reasons.erase(this);
}

std::vector<std::string> Outage::current() {
  const std::scoped_lock lock{outages().mutex};
  std::vector<std::string> all;
  all.reserve(outages().reasons.size());
  for (const auto& [outage, reason] : outages().reasons) all.push_back(reason);
  return all;
}

void on_outage(std::function<void(const std::string&)> listener) {
  const std::scoped_lock lock{outages().mutex};
  outages().listener = std::move(listener);
}

}  // namespace stillwell::detail
