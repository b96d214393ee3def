#pragma once

#include <functional>
#include <string>
#include <vector>

namespace stillwell::detail {

/// Records that a server is unreachable. The thread that detects an outage may be blocked, so
/// outages are registered process-wide, where health checks and the log can see them.
class Outage {
 public:
  Outage() = default;
  Outage(const Outage&) = delete;
  Outage& operator=(const Outage&) = delete;
  ~Outage() { end(); }

  void report(const std::string& reason) const;
  void end() const noexcept;

  static std::vector<std::string> current();
};

/// `listener` is called, on any thread, when a broker or a database server becomes unreachable.
void on_outage(std::function<void(const std::string& reason)> listener);

}  // namespace stillwell::detail
