#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/data/convert.hpp"

namespace stillwell::detail {

/// A batch's keys: none, integers that stand for their text, or texts.
using Keys =
    std::variant<std::monostate, std::span<const std::int64_t>, std::span<const std::string_view>>;

struct KeyColumn {
  const std::string* name;
  Column cells;
};

/// Converts key columns to keys. Keys are compared as text, and a whole number is formatted as an
/// integer. A null, NaN or empty cell is reported as a problem.
class KeyReader {
 public:
  /// The keys are valid until the next call, and as long as the columns are.
  Keys read(std::span<const KeyColumn> columns, Problems& problems);

 private:
  Keys build(std::span<const KeyColumn> columns, Problems& problems);

  std::vector<std::int64_t> integers_;
  std::vector<std::string_view> texts_;
  std::vector<std::size_t> ends_;
  Buffer bytes_;
  Buffer digits_;
};

}  // namespace stillwell::detail
