#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include <libpq-fe.h>

#include "state/store/postgres/url.hpp"
#include "stillwell/core/buffer.hpp"
#include "stillwell/core/error.hpp"
#include "stillwell/state/table.hpp"

namespace stillwell::detail::postgres {

/// The server cannot be reached, or the connection to it has ended.
class Disconnected : public StoreError {
 public:
  using StoreError::StoreError;
};

/// The types in which cells cross, in binary, so that a float keeps every bit. They are
/// PostgreSQL's numbers for them.
enum class Wire : std::uint16_t { Bool = 16, Bytea = 17, Int8 = 20, Text = 25, Float8 = 701 };

Wire wire_of(ColumnType type);
std::string_view type_name(Wire wire);

/// A statement's parameter that is a column of cells.
class Array {
 public:
  explicit Array(Wire wire) : wire_(wire) {}

  void push(const Value& cell);
  void push_bytes(std::string_view bytes);
  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] std::size_t bytes() const { return cells_.size(); }
  /// As the server reads it.
  [[nodiscard]] std::string encode() const;

 private:
  Wire wire_;
  std::size_t count_ = 0;
  Buffer cells_;
};

/// A bigint as a parameter. A text or a bytea is its own bytes.
std::string encode_integer(std::int64_t number);
inline std::string encode_integer(std::unsigned_integral auto number) {
  return encode_integer(static_cast<std::int64_t>(number));
}

class Result {
 public:
  explicit Result(PGresult* result) : result_(result, PQclear) {}

  [[nodiscard]] int rows() const { return PQntuples(result_.get()); }
  [[nodiscard]] int columns() const { return PQnfields(result_.get()); }
  /// The column must have one of the wire types.
  [[nodiscard]] Value cell(int row, int column) const;
  [[nodiscard]] std::string_view bytes(int row, int column) const;
  [[nodiscard]] std::uint64_t count(int row, int column) const {
    return static_cast<std::uint64_t>(cell(row, column).as_integer());
  }

 private:
  friend class Connection;

  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

/// One thread at a time may use it. Every failure is a `StoreError` that names the store.
class Connection {
 public:
  explicit Connection(const Url& url);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// One statement, with parameters in binary.
  Result run(const std::string& statement, std::span<const std::string> parameters = {});
  Result run(const std::string& statement, std::initializer_list<std::string> parameters) {
    return run(statement, std::span{parameters});
  }
  /// Several statements.
  void script(const std::string& statements);

  /// A text as a constant in a statement that can have no parameters.
  [[nodiscard]] std::string literal(std::string_view text) const;
  /// Whether it is in order, outside any transaction, and this process's own.
  [[nodiscard]] bool is_idle() const;
  /// Whether the server has ended it, as far as is known without asking.
  [[nodiscard]] bool has_ended();
  /// Ends any transaction, if it can.
  void roll_back() noexcept;

 private:
  Result checked(PGresult* result) const;

  std::string name_;
  PGconn* connection_ = nullptr;
  pid_t process_;
};

/// Calls `attempt` until it ends without `Disconnected`, for at most so long after the first.
void persist(Duration timeout, const std::function<void()>& attempt);

}  // namespace stillwell::detail::postgres
