#pragma once

#include <string_view>

namespace stillwell::detail {

/// How a broker's filters select channels, which are its topics or subjects.
struct FilterSyntax {
  /// The character between a channel's levels, and the wildcards for one level and for the rest.
  char separator;
  std::string_view any_level;
  std::string_view any_rest;
  /// Whether the rest may have no levels, as in MQTT, where `a/#` matches `a`.
  bool rest_may_be_empty = false;
  /// Unless empty, a filter that starts with this has a group's name, and then the filter proper.
  std::string_view shared_prefix{};

  /// Whether some channel matches both filters.
  [[nodiscard]] bool overlap(std::string_view a, std::string_view b) const;
};

}  // namespace stillwell::detail
