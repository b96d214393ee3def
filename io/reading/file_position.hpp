#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/decode/prefix.hpp"
#include "stillwell/state/positions.hpp"

// A stored position identifies a file by path, identity and a fingerprint of the committed bytes.
// Only the first and last few thousand bytes are hashed, so a restart need not read them all.

namespace stillwell::detail {

/// Starts the name of the position of an output that is written in parts. Its full path follows.
inline constexpr std::string_view kPartsPrefix = "sink:parts:";

/// The path as stored in positions: absolute, with symbolic links resolved.
std::string full_path(const std::string& path);
/// The path up to and including its last slash, or empty if it has none.
std::string folder_of(const std::string& path);

/// The position after the first `length` bytes. `file` is null if it does not exist yet.
Value file_position(const std::string& path, const File* file, std::uint64_t length);

std::uint64_t committed_length(const Value& position);

/// Whether the file at a position's own path still starts with the committed bytes.
bool is_intact(const Value& position);

/// The result of matching an output file against the positions of one kind (`output`, `rejects`).
struct PositionMatch {
  /// The matching position: the file has its committed bytes, and is at or was moved from its path.
  std::optional<Member> own;
  /// Whether `own` matched by fingerprint only, and not by path or identity.
  bool by_bytes_alone = false;
  /// A position with the file's path but other bytes.
  std::optional<Member> replaced;
  /// All positions except `own`.
  std::vector<Member> others;
  std::string unused_name;
};

PositionMatch match_position(const Positions& positions, std::string_view kind,
                             const std::string& path, const File* file);

}  // namespace stillwell::detail
