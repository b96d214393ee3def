#pragma once

#include <functional>
#include <string>
#include <vector>

namespace stillwell::detail {

/// Notes that a server cannot be reached. The thread that finds this out may be stuck waiting, so
/// the notes are kept for the whole process, where health checks and the log see them.
class Outage {
 public:
  Outage() = default;
  Outage(const Outage&) = delete;
  Outage& operator=(const Outage&) = delete;
  ~Outage() { end(); }

  void report(const std::string& reason) const;
  void end() const noexcept;

  /// The reasons of those that have not ended.
  static std::vector<std::string> current();
};

/// `listener` is called, on any thread, when a broker or a database server becomes unreachable.
void on_outage(std::function<void(const std::string& reason)> listener);

}  // namespace stillwell::detail
