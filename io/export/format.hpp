#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "state/layout.hpp"

// What the writer and the reader of an export agree on.

namespace stillwell::exports {

inline constexpr std::int64_t kFormat = 1;

/// The NaNs that have names: the usual one, and the one that stands for Python's None.
inline constexpr std::uint64_t kNan64 = 0x7FF8'0000'0000'0000;
inline constexpr std::uint32_t kNan32 = 0x7FC0'0000;
inline constexpr std::uint64_t kNone64 = 0x7FF8'0000'4E6F'6E65;

/// One of the tables that have an entry for each key, and where a key's line has it.
struct Part {
  enum class Kind : std::uint8_t { Times, State, Held, Timers };

  Kind kind;
  std::uint32_t table;
  /// The line's member, and for a stage's part the name within that. Parts of a member are
  /// neighbours.
  std::string_view member;
  std::string stage{};
  /// For times and states.
  Value schema{};

  [[nodiscard]] bool is_hold() const { return kind == Kind::Held || kind == Kind::Timers; }
  [[nodiscard]] bool is_of_stage() const { return table >= detail::kFirstStageTable; }
};

/// All that a job may have, by its stored description. Throws `UsageError` if that is not one.
std::vector<Part> parts_of(const Value& job);

ShardSet owned_shards(const Snapshot& snapshot);

/// Whether a position is a sink's. Any other counts as a source's.
bool is_sink_position(std::string_view name);

/// How a line ends that starts with `text`: with its checksum and the closing brace.
std::string line_ending(std::string_view text);

bool is_utf8(std::string_view text);
std::string to_hex(std::string_view bytes);
/// A field's or a stage's name as a JSON object has it.
std::string member_name(std::string_view name);

}  // namespace stillwell::exports
