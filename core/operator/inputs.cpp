#include "stillwell/core/inputs.hpp"

#include <cmath>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {

Scalar interpret_text(std::string_view text) {
  const auto number = parse_number(text);
  if (!number) return text;
  std::string_view digits = trim(text);
  if (digits.starts_with('-') || digits.starts_with('+')) digits.remove_prefix(1);
  const bool whole = digits.find_first_not_of("0123456789") == std::string_view::npos;
  if (whole && digits.size() > 1 && (digits.front() == '0' || std::abs(*number) >= 0x1p53)) {
    return text;
  }
  // A hexadecimal identifier such as 12e45678 reads as a number that overflows.
  const bool overflows = is_missing(*number) && !digits.empty() &&
                         digits.find_first_not_of("0123456789eE") == std::string_view::npos;
  return overflows ? Scalar{text} : Scalar{*number};
}

}  // namespace stillwell::detail
