#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/decode/prefix.hpp"
#include "stillwell/state/positions.hpp"

// How the state knows a file again: by its path, its identity, and a fingerprint of the committed
// bytes. Only their first and last few thousand are hashed, so a restart does not read them all.

namespace stillwell::detail {

/// The path as positions have it: absolute, and with no links.
std::string full_path(const std::string& path);
/// The path up to and with its last slash, or empty if it has none.
std::string folder_of(const std::string& path);

/// The position after the first `length` bytes. `file` is null if it does not exist yet.
Value file_position(const std::string& path, const File* file, std::uint64_t length);

std::uint64_t committed_length(const Value& position);

/// Whether the file at a position's own path still starts with the committed bytes.
bool is_intact(const Value& position);

/// What the positions of one kind (`output` or `rejects`) say about a file that is written.
struct Recognition {
  /// The file's own position: it has those bytes, and has that path or was moved from it.
  std::optional<Member> own;
  /// Whether `own` has neither the file's path nor its identity.
  bool by_bytes_alone = false;
  /// A position with the file's path but other bytes.
  std::optional<Member> replaced;
  /// The positions that are not the file's own.
  std::vector<Member> others;
  std::string unused_name;
};

Recognition recognise(const Positions& positions, std::string_view kind, const std::string& path,
                      const File* file);

}  // namespace stillwell::detail
