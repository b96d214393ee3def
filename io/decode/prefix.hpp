#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/os/file.hpp"

namespace stillwell::detail {

inline constexpr std::uint64_t kFingerprintBytes = 4096;

/// A file's first `length` bytes, identified by a fingerprint.
struct Prefix {
  std::uint64_t length = 0;
  std::string fingerprint{};

  /// `first` and `last` are the `kFingerprintBytes` at each end. A shorter prefix is passed twice.
  static Prefix of(std::uint64_t length, std::string_view first, std::string_view last);
  static Prefix of(const File& file, std::uint64_t length);

  /// Whether the file starts with these bytes.
  [[nodiscard]] bool starts(const File& file) const;

  bool operator==(const Prefix&) const = default;
};

std::optional<File> open_if_exists(const std::string& path);

bool has_prefix(const std::string& path, const Prefix& prefix);
/// The prefix of the file at `path`, up to `length` bytes. Empty if the file does not exist.
Prefix prefix_of(const std::string& path, std::uint64_t length);

}  // namespace stillwell::detail
