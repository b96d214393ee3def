#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/error.hpp"

namespace stillwell::detail::http {

using Clock = std::chrono::steady_clock;

/// The timeout for each of receiving a request, computing the response and sending the response.
inline constexpr std::chrono::seconds kTimeout{5};

/// An error that is sent to the client with the given HTTP status.
class HttpError : public Error {
 public:
  HttpError(int status, const std::string& message) : Error(message), status_(status) {}

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

struct HttpResponse {
  std::string body;
  std::string type = "application/json";
  int status = 200;
};

/// A request's query parameters and deadline. Invalid parameters throw `UsageError`.
class Query {
 public:
  /// Parses the target of a request line.
  explicit Query(std::string_view target);

  /// Throws if the query has a parameter that is not in `names`.
  void expect(const std::vector<std::string>& names) const;
  /// All values of a parameter, in order, including duplicates.
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> one(const std::string& name) const;
  [[nodiscard]] std::size_t count(const std::string& name, std::size_t fallback,
                                  std::size_t most) const;
  [[nodiscard]] bool flag(const std::string& name) const;

  [[nodiscard]] Clock::time_point deadline() const { return deadline_; }
  /// Throws `HttpError` if the deadline has passed.
  void check_time() const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
  Clock::time_point deadline_ = Clock::now() + kTimeout;
};

}  // namespace stillwell::detail::http
