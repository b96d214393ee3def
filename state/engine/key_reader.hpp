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

/// Turns key columns into keys. A key is its text, and a typed number that is whole has the text
/// of an integer. A null, NaN or empty cell is a problem.
class KeyReader {
 public:
  /// The keys are valid until the next call, and as long as the columns are.
  Keys read(std::span<const KeyColumn> columns, Problems& problems);

 private:
  bool read_as_integers(std::span<const double> numbers);
  Keys build(std::span<const KeyColumn> columns, Problems& problems);

  std::vector<std::int64_t> integers_;
  std::vector<std::string_view> texts_;
  std::vector<std::size_t> ends_;
  Buffer bytes_;
  Buffer digits_;
};

}  // namespace stillwell::detail
