#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <simdjson.h>

#include "stillwell/core/archive.hpp"
#include "stillwell/core/error.hpp"

// The inverse of to_json.hpp. JSON that does not match throws an `InputError` naming the field.

namespace stillwell::detail::json {

using Json = simdjson::dom::element;

/// An object's members, each of which must be consumed exactly once.
class Fields {
 public:
  explicit Fields(Json object);

  std::optional<Json> find(std::string_view name);
  Json take(std::string_view name);
  /// Calls `read` with the member, and adds its name to any error.
  template <class Read>
  auto take(std::string_view name, const Read& read) {
    const Json member = take(name);
    try {
      return read(member);
    } catch (const Error& error) {
      throw InputError(std::string{name} + ": " + error.what());
    }
  }
  [[nodiscard]] bool has(std::string_view name) const;
  /// Throws if any member was not taken.
  void finish() const;

 private:
  std::vector<simdjson::dom::key_value_pair> rest_;
};

template <class T>
void append_raw(Buffer& out, T value) {
  out.append(&value, sizeof value);
}

/// The result is valid until this thread's next call.
Json parse(std::string_view text);

simdjson::dom::array read_list(Json json);
std::uint64_t read_count(Json json);
std::string read_text(Json json);
/// The result is checked to survive `encode_value` and `decode_value`.
Value read_value(Json json);
void read_state(Buffer& out, const Value& schema, Json json);

/// Exclusive upper bounds for a row's schema number ("shape") and sequence number.
struct RowLimits {
  std::uint64_t shapes = 0;
  std::uint64_t rows = 0;
};

/// Both return the number of rows read.
std::uint64_t read_buffer(Buffer& out, Json json, const RowLimits& limits);
std::uint64_t read_rows(Buffer& out, Json json, const RowLimits& limits);

}  // namespace stillwell::detail::json
