#pragma once

#include <chrono>
#include <cstddef>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/error.hpp"

namespace stillwell::detail::http {

using Clock = std::chrono::steady_clock;

/// A client has so long to send its request, the server to find the answer, and the client to take
/// that.
inline constexpr std::chrono::seconds kTimeout{5};

/// A request that gets this status, and the message.
class Refusal : public Error {
 public:
  Refusal(int status, const std::string& message) : Error(message), status_(status) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

struct Answer {
  std::string body;
  std::string type = "application/json";
  int status = 200;
};

/// A request's parameters, and the time that is left for it. Mistakes are `UsageError`s.
class Query {
 public:
  /// From the target of a request line.
  explicit Query(std::string_view target);

  /// Refuses any others.
  void expect(const std::vector<std::string>& names) const;
  /// In their order, with repeats.
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> one(const std::string& name) const;
  [[nodiscard]] std::size_t count(const std::string& name, std::size_t usual,
                                  std::size_t most) const;
  [[nodiscard]] bool flag(const std::string& name) const;

  [[nodiscard]] Clock::time_point deadline() const { return deadline_; }
  /// Throws `Refusal` once that has passed.
  void check_time() const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
  Clock::time_point deadline_ = Clock::now() + kTimeout;
};

}  // namespace stillwell::detail::http
