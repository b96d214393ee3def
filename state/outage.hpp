#pragma once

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

}  // namespace stillwell::detail
