#include "stillwell/operators/changed.hpp"

#include "stillwell/core/text.hpp"

namespace stillwell {

const Declaration<Changed::Params>& Changed::declaration() {
  static const auto declared =
      Declaration<Params>("changed", "Whether a number or text differs from the last one reported.")
          .param("deadband", &Params::deadband, at_least(0),
                 "A number must move by more than this from the last reported one.")
          .evolves()
          .param("as_text", &Params::as_text,
                 "Compare text letter by letter, even where it spells a number or a missing value.")
          .output("value", "True on a change, and false on a key's first row.")
          .details(
              "A key's first value counts as reported. Text that spells a number is compared as "
              "that number, so 1.0 equals 1, unless it has a leading zero (007) or is a whole "
              "number too long for a double. State: one number or text.")
          .example({})
          .example({{"deadband", 0.5}});
  return declared;
}

void Changed::update_many(State& state, std::span<const double> xs, Flag* results) const {
  std::size_t first = 0;
  for (; first < xs.size() && (first == 0 || !state.text.empty()); ++first) {
    results[first] = update(state, xs[first]);
  }
  if (const double deadband = params().deadband; deadband > 0) {
    double reported = state.number;
    for (std::size_t row = first; row < xs.size(); ++row) {
      const bool moved = std::abs(xs[row] - reported) > deadband;
      results[row] = moved;
      if (moved) reported = xs[row];
    }
    state.number = reported;
    return;
  }
  // With no deadband, the reported value equals the previous row's, so rows are independent.
  for (std::size_t row = first; row < xs.size(); ++row) {
    results[row] = std::islessgreater(xs[row], xs[row - 1]);
  }
  // The last change is kept, and not the last row, which may be a zero of the other sign.
  std::size_t end = xs.size();
  while (end > first && !results[end - 1]) --end;
  if (end > first) state.number = xs[end - 1];
}

Scalar Changed::interpret(std::string_view text) {
  const auto number = detail::parse_number(text);
  if (!number) return text;
  std::string_view digits = detail::trim(text);
  if (digits.starts_with('-') || digits.starts_with('+')) digits.remove_prefix(1);
  const auto has_only = [&](const char* characters) {
    return !digits.empty() && digits.find_first_not_of(characters) == std::string_view::npos;
  };
  const bool is_label = has_only("0123456789") && digits.size() > 1 &&
                        (digits.front() == '0' || std::abs(*number) >= 0x1p53);
  // A hexadecimal identifier such as 12e45678 reads as a number that overflows.
  const bool overflows = is_missing(*number) && has_only("0123456789eE");
  return is_label || overflows ? Scalar{text} : Scalar{*number};
}

}  // namespace stillwell
