#include "stillwell/core/inputs.hpp"

#include <cmath>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {

Scalar identity_of(Scalar x) {
  if (x.text.empty()) return x.number + 0.0;  // Turns -0 into 0.
  const char first = x.text.front();
  if (first != '-' && (first < '0' || first > '9')) return x;
  const double number = parse_number(x.text).value_or(kMissing);
  if (!(std::abs(number) < 0x1p53)) return x;
  thread_local Buffer written;
  written.clear();
  append_number(written, number);
  const std::string_view text = written.view();
  const bool is_same =
      text == x.text || (text.ends_with(".0") && cut(text, text.size() - 2) == x.text);
  return is_same ? Scalar{number + 0.0} : x;
}

}  // namespace stillwell::detail
