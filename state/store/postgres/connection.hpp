#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <sys/types.h>

#include <libpq-fe.h>

#include "core/os/connection_status.hpp"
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

/// The types in which cells are sent, by PostgreSQL OID. Binary transfer keeps floats exact.
enum class Wire : std::uint16_t { Bool = 16, Bytea = 17, Int8 = 20, Text = 25, Float8 = 701 };

Wire wire_of(ColumnType type);
std::string_view type_name(Wire wire);

/// An array parameter that holds one column of cells.
class Array {
 public:
  explicit Array(Wire wire) : wire_(wire) {}

  void push(const Value& cell);
  void push_bytes(std::string_view bytes);
  [[nodiscard]] std::size_t size() const { return count_; }
  /// Returns the array in PostgreSQL's binary format.
  [[nodiscard]] std::string encode() const;

 private:
  Wire wire_;
  std::size_t count_ = 0;
  Buffer cells_;
};

/// Encodes a bigint parameter. Text and bytea parameters need no encoding.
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
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

/// A libpq connection. Not thread-safe. Every failure throws a `StoreError` that names the server.
class Connection {
 public:
  explicit Connection(const Url& url);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Runs one statement, with binary parameters.
  Result run(const std::string& statement, std::span<const std::string> parameters = {});
  Result run(const std::string& statement, std::initializer_list<std::string> parameters) {
    return run(statement, std::span{parameters});
  }
  /// Runs several statements, without parameters.
  void script(const std::string& statements);

  /// Runs `COPY ... FROM STDIN`.
  void copy(const std::string& statement, std::string_view data);

  [[nodiscard]] int socket() const { return PQsocket(connection_); }

  /// Whether the server is up, even if it would refuse this client.
  static bool is_accepting(const Url& url);

  /// Quotes `text` as an SQL literal, for statements that cannot take parameters.
  [[nodiscard]] std::string literal(std::string_view text) const;
  /// Whether the connection is healthy, outside any transaction, and was opened by this process.
  [[nodiscard]] bool is_idle() const;
  /// Whether the server has closed the connection, as far as is known without a round trip.
  [[nodiscard]] bool has_ended();
  void roll_back() noexcept;

 private:
  Result checked(PGresult* result) const;

  std::string name_;
  PGconn* connection_ = nullptr;
  pid_t process_;
};

}  // namespace stillwell::detail::postgres
