#include "state/store/postgres/connection.hpp"

#include <array>
#include <bit>
#include <vector>

#include <unistd.h>

#include <fmt/format.h>

namespace stillwell::detail::postgres {
namespace {

template <class T>
void append_big_endian(Buffer& out, T number) {
  auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  std::ranges::reverse(bytes);
  out.append(bytes.data(), bytes.size());
}

template <class T>
T read_big_endian(std::string_view bytes) {
  std::array<char, sizeof(T)> reversed{};
  if (bytes.size() != reversed.size()) throw StoreError("a column has an unexpected type");
  std::ranges::reverse_copy(bytes, reversed.begin());
  return std::bit_cast<T>(reversed);
}

std::string last_error(const std::string& name, const PGconn* connection) {
  std::string line;
  for (const char c : std::string_view{PQerrorMessage(connection)}) {
    const bool is_space = c == '\n' || c == '\t' || c == ' ';
    if (!is_space || (!line.empty() && line.back() != ' ')) line += is_space ? ' ' : c;
  }
  if (line.ends_with(' ')) line.pop_back();
  return fmt::format("{}: {}", name, line);
}

// Session settings. A commit must be on disk when it is acknowledged. The server must notice a dead
// client quickly, because its session holds the store's lock. The role's timeouts must not apply.
constexpr const char* kSettings = R"(
  SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
    ('tcp_keepalives_idle', '20'),
    ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '4'), ('statement_timeout', '0'),
    ('lock_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
    ('idle_session_timeout', '0'), ('jit', 'off'), ('search_path', 'pg_catalog'),
    ('default_transaction_isolation', 'read committed')) AS given (name, wanted) USING (name);
  SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off')";

}  // namespace

Wire wire_of(ColumnType type) {
  if (type == ColumnType::Integer) return Wire::Int8;
  if (type == ColumnType::Real) return Wire::Float8;
  if (type == ColumnType::Flag) return Wire::Bool;
  return type == ColumnType::Bytes ? Wire::Bytea : Wire::Text;
}

std::string_view type_name(Wire wire) {
  if (wire == Wire::Int8) return "bigint";
  if (wire == Wire::Float8) return "double precision";
  if (wire == Wire::Bool) return "boolean";
  return wire == Wire::Bytea ? "bytea" : "text";
}

void Array::push(const Value& cell) {
  if (cell.is<std::string>()) {
    push_bytes(cell.as_string());
  } else if (cell.is<Time>()) {
    push_bytes(format_time(std::get<Time>(cell.variant())));
  } else if (cell.is<bool>()) {
    push_bytes({cell.as_bool() ? "\1" : "", 1});
  } else if (cell.is_null()) {
    append_big_endian<std::int32_t>(cells_, -1);
    ++count_;
  } else if (wire_ == Wire::Text) {
    push_bytes(cell.json());
  } else {
    append_big_endian<std::int32_t>(cells_, 8);
    wire_ == Wire::Int8 ? append_big_endian(cells_, cell.as_integer())
                        : append_big_endian(cells_, cell.as_number());
    ++count_;
  }
}

void Array::push_bytes(std::string_view bytes) {
  append_big_endian(cells_, static_cast<std::int32_t>(bytes.size()));
  cells_.append(bytes);
  ++count_;
}

std::string Array::encode() const {
  Buffer head;
  // Array header: dimensions, has-nulls flag, element type, length and lower bound.
  for (const int word : {1, 1, static_cast<int>(wire_), static_cast<int>(count_), 1}) {
    append_big_endian<std::int32_t>(head, word);
  }
  return std::string{head.view()}.append(cells_.view());
}

std::string encode_integer(std::int64_t number) {
  Buffer bytes;
  append_big_endian(bytes, number);
  return std::string{bytes.view()};
}

std::string_view Result::bytes(int row, int column) const {
  return {PQgetvalue(result_.get(), row, column),
          static_cast<std::size_t>(PQgetlength(result_.get(), row, column))};
}

Value Result::cell(int row, int column) const {
  if (PQgetisnull(result_.get(), row, column) == 1) return {};
  const std::string_view content = bytes(row, column);
  const auto is = [&](Wire wire) {
    return PQftype(result_.get(), column) == static_cast<Oid>(wire);
  };
  if (is(Wire::Float8)) return read_big_endian<double>(content);
  if (is(Wire::Int8)) return read_big_endian<std::int64_t>(content);
  if (is(Wire::Bool)) return read_big_endian<char>(content) != 0;
  return content;
}

Connection::Connection(const Url& url) : name_(url.role + ' ' + url.name), process_(::getpid()) {
  // Options in the URL (`dbname`) override the ones listed before it.
  constexpr std::array kKeywords{"connect_timeout",
                                 "keepalives_idle",
                                 "keepalives_interval",
                                 "keepalives_count",
                                 "tcp_user_timeout",
                                 "fallback_application_name",
                                 "dbname",
                                 "client_encoding",
                                 "target_session_attrs",
                                 static_cast<const char*>(nullptr)};
  const std::array<const char*, kKeywords.size()> values{"10",
                                                         "20",
                                                         "5",
                                                         "4",
                                                         "60000",
                                                         "stillwell",
                                                         url.connection.c_str(),
                                                         "UTF8",
                                                         url.needs_primary ? "read-write" : nullptr,
                                                         nullptr};
  std::unique_ptr<PGconn, decltype(&PQfinish)> made{
      PQconnectdbParams(kKeywords.data(), values.data(), 1), PQfinish};
  if (PQstatus(made.get()) != CONNECTION_OK) throw Disconnected(last_error(name_, made.get()));
  PQsetNoticeProcessor(made.get(), [](void*, const char*) {}, nullptr);
  PQsetErrorVerbosity(made.get(), PQERRORS_TERSE);
  connection_ = made.get();
  script(kSettings);
  // Aborts a dead client's long statement sooner. Servers on some platforms reject the setting.
  PQclear(PQexec(connection_, "SET client_connection_check_interval = 200"));
  connection_ = made.release();
}

// A forked child shares the socket, so its PQfinish would end the parent's session.
Connection::~Connection() {
  if (process_ == ::getpid()) PQfinish(connection_);
}

Result Connection::checked(PGresult* result) const {
  Result owned{result};
  const ExecStatusType status = PQresultStatus(result);
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_COPY_IN) {
    return owned;
  }
  const std::string message = last_error(name_, connection_);
  const char* const code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  // No SQLSTATE means that libpq lost the connection. Class 57P means a server shutdown.
  if (PQstatus(connection_) != CONNECTION_OK || code == nullptr ||
      std::string_view{code}.starts_with("57P")) {
    throw Disconnected(message);
  }
  throw StoreError(message);
}

Result Connection::run(const std::string& statement, std::span<const std::string> parameters) {
  if (process_ != ::getpid()) throw StoreError(name_ + " was opened before a fork");
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::string& parameter : parameters) {
    values.push_back(parameter.data());
    lengths.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> binary(parameters.size(), 1);
  return checked(PQexecParams(connection_, statement.c_str(), static_cast<int>(values.size()),
                              nullptr, values.data(), lengths.data(), binary.data(), 1));
}

void Connection::script(const std::string& statements) {
  if (process_ != ::getpid()) throw StoreError(name_ + " was opened before a fork");
  checked(PQexec(connection_, statements.c_str()));
}

void Connection::copy(const std::string& statement, std::string_view data) {
  script(statement);
  // A failure of either call shows in the result.
  if (PQputCopyData(connection_, data.data(), static_cast<int>(data.size())) == 1) {
    PQputCopyEnd(connection_, nullptr);
  }
  PGresult* const result = PQgetResult(connection_);
  // The context names the row and the column.
  const char* const context = PQresultErrorField(result, PG_DIAG_CONTEXT);
  const std::string place = context != nullptr ? fmt::format(" ({})", context) : "";
  try {
    (void)checked(result);
  } catch (const Disconnected&) {
    throw;
  } catch (const StoreError& error) {
    throw StoreError(error.what() + place);
  }
  PQclear(PQgetResult(connection_));
}

bool Connection::is_accepting(const Url& url) {
  constexpr std::array kKeywords{"connect_timeout", "dbname", static_cast<const char*>(nullptr)};
  const std::array<const char*, kKeywords.size()> values{"2", url.connection.c_str(), nullptr};
  return PQpingParams(kKeywords.data(), values.data(), 1) == PQPING_OK;
}

std::string Connection::literal(std::string_view text) const {
  const std::unique_ptr<char, decltype(&PQfreemem)> escaped{
      PQescapeLiteral(connection_, text.data(), text.size()), PQfreemem};
  if (!escaped) throw StoreError(last_error(name_, connection_));
  return escaped.get();
}

bool Connection::is_idle() const {
  return process_ == ::getpid() && PQtransactionStatus(connection_) == PQTRANS_IDLE;
}

// Reads twice: the first read may return only the server's error message, and the second EOF.
bool Connection::has_ended() {
  const auto reads = [this] { return PQconsumeInput(connection_) == 1; };
  if (process_ != ::getpid()) return false;
  if (!reads()) return true;
  return !reads();
}

void Connection::roll_back() noexcept {
  if (process_ == ::getpid() && !is_idle()) PQclear(PQexec(connection_, "ROLLBACK"));
}

}  // namespace stillwell::detail::postgres
