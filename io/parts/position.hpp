#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/decode/prefix.hpp"
#include "io/parts/location.hpp"

namespace stillwell::detail {

/// The committed state of an output that is written in parts.
struct PartPosition {
  /// The number of the open part. All earlier parts are finished.
  std::uint64_t part = 1;
  /// The lengths of the open part's files, and when it got its first row, if it has one.
  std::uint64_t data = 0;
  std::uint64_t journal = 0;
  std::optional<Time> opened{};
  /// The whole of the last finished part, if there is one.
  Prefix last{};
  std::string format{};
  /// As `PartEncoder::schema`.
  Value schema{};

  static PartPosition decode(const Value& value);
  [[nodiscard]] Value encode(const PartPaths& paths) const;
};

std::string part_position_name(const PartPaths& paths);

/// The output's position, if it has one, even from before it was moved.
std::optional<Member> find_part_position(const Positions& positions, const PartPaths& paths);

/// Returns the reason why the files are not as the position left them, if any. It continues a
/// sentence that starts with the output's name.
std::optional<std::string> resume_error(const std::optional<PartPosition>& position,
                                        const PartPaths& paths);

/// Returns the reason why a run without a store must not replace the output, if any, likewise.
/// `is_in_input` is that run's own `OutputMark::is_in_input`.
std::optional<std::string> replace_error(const PartPaths& paths, bool is_in_input);

}  // namespace stillwell::detail
