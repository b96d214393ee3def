#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/os/file.hpp"

namespace stillwell::detail {

inline constexpr std::uint64_t kFingerprintBytes = 4096;

/// A file's first `length` bytes, known by their fingerprint.
struct Prefix {
  std::uint64_t length = 0;
  std::string fingerprint{};

  /// `first` and `last` are its first and last `kFingerprintBytes`, or both all of it.
  static Prefix of(std::uint64_t length, std::string_view first, std::string_view last);
  static Prefix of(const File& file, std::uint64_t length);

  /// Whether the file starts with these bytes.
  [[nodiscard]] bool starts(const File& file) const;

  bool operator==(const Prefix&) const = default;
};

/// Nothing if it is gone.
std::optional<File> open_if_there(const std::string& path);

/// Whether there is a file at the path that starts with those bytes.
bool has_prefix(const std::string& path, const Prefix& prefix);
/// At most `length` of the first bytes of the file at the path.
Prefix prefix_of(const std::string& path, std::uint64_t length);

}  // namespace stillwell::detail
