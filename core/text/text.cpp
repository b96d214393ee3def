#include "stillwell/core/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <vector>

#include <fast_float/fast_float.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include "stillwell/core/missing.hpp"

namespace stillwell::detail {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool same_letters(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower, lower);
}

void append_escape(Buffer& out, unsigned char byte) {
  constexpr std::string_view kPlain = "\"\\\n\r\t";
  constexpr std::string_view kEscaped = "\"\\nrt";
  if (const auto at = kPlain.find(static_cast<char>(byte)); at != std::string_view::npos) {
    out.append('\\');
    out.append(kEscaped[at]);
  } else {
    out.append(fmt::format("\\u{:04x}", byte));
  }
}

/// Case-insensitive edit distance, in which swapping adjacent characters counts as one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t change = lower(a[i - 1]) == lower(b[j - 1]) ? 0 : 1;
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

/// Up to 15 digits and a power of ten are both exact, so their quotient is rounded correctly
/// (Clinger, 1990). Most cells are of this form, and the general parser takes three times as long.
double parse_short_decimal(std::string_view text) {
  static constexpr std::array kPowers{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                      1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  if (text.empty() || text.size() > kPowers.size()) return kMissing;
  std::int64_t digits = 0;
  const auto take_digits = [&](std::size_t at) {
    for (; at < text.size() && text[at] >= '0' && text[at] <= '9'; ++at) {
      digits = (10 * digits) + (text[at] - '0');
    }
    return at;
  };
  const std::size_t point = take_digits(0);
  if (point == text.size())
    return is_negative ? -static_cast<double>(digits) : static_cast<double>(digits);
  if (point == 0 || text[point] != '.' || take_digits(point + 1) < text.size()) return kMissing;
  const double size = static_cast<double>(digits) / kPowers[text.size() - point - 1];
  return is_negative ? -size : size;
}

/// Formats a number below 10^8 with leading zeros. Each step splits all digit groups in one word.
std::uint64_t eight_digits(std::uint64_t number) {
  const std::uint64_t fours = (number / 10'000) | (number % 10'000 << 32);
  const std::uint64_t hundreds = (fours * 10'486 >> 20) & 0x0000'007F'0000'007F;
  const std::uint64_t twos = hundreds | (fours - (100 * hundreds)) << 16;
  const std::uint64_t tens = (twos * 103 >> 10) & 0x000F'000F'000F'000F;
  return (tens | (twos - (10 * tens)) << 8) + 0x3030'3030'3030'3030;
}

/// Writes a number from 1e-4 to 1e16 without an exponent, and returns the end of its text. It may
/// write up to 40 bytes. fmt finds the shortest digits quickly, but takes as long again to lay them
/// out, so here they stay in registers until they are stored.
char* write_fixed(char* to, double size) {
  __extension__ using Wide = unsigned __int128;
  constexpr int kMostDigits = 17;
  static constexpr auto kPowers = [] {
    std::array<std::uint64_t, kMostDigits> powers{1};
    for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
    return powers;
  }();
  const auto [significand, exponent] = fmt::detail::dragonbox::to_decimal(size);
  const int digits = fmt::detail::count_digits(significand);
  const int whole = digits + exponent;
  const std::uint64_t padded =
      significand * kPowers[static_cast<std::size_t>(kMostDigits - digits)];
  const std::uint64_t upper = padded / kPowers[8];
  const char first = static_cast<char>('0' + (upper / kPowers[8]));
  Wide rest = eight_digits(upper % kPowers[8]) | Wide{eight_digits(padded % kPowers[8])} << 64;
  if (whole <= 0) {
    to = std::ranges::copy(std::string_view{"0.000000"}, to).out - 6 - whole;
    *to = first;
    std::memcpy(to + 1, &rest, sizeof rest);
    return to + digits;
  }
  *to = first;
  std::memcpy(to + 1, &rest, sizeof rest);
  rest >>= 8 * (whole - 1);
  to[whole] = '.';
  std::memcpy(to + whole + 1, &rest, sizeof rest);
  return to + whole + 1 + std::max(1, -exponent);
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

bool is_missing_marker(std::string_view text) {
  constexpr std::array<std::string_view, 12> kSpellings{
      "", "na", "n/a", "#n/a", "#na", "<na>", "n.a.", "nan", "nat", "null", "none", "\\n"};
  text = trim(text);
  return text.size() <= 4 &&
         std::ranges::any_of(kSpellings, [&](auto word) { return same_letters(text, word); });
}

bool is_gap_placeholder(std::string_view text) {
  constexpr std::array<std::string_view, 9> kSigns{"-", "--", "---", "\u2013", "\u2014",
                                                   "?", ".",  "nil", "missing"};
  return std::ranges::any_of(kSigns, [&](auto sign) { return same_letters(trim(text), sign); });
}

std::optional<double> parse_number(std::string_view text) {
  text = trim(text);
  const std::size_t plus = text.starts_with('+') && !text.starts_with("+-") ? 1 : 0;
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars(text.data() + plus, end, number);
  if (stop == end && error != std::errc::invalid_argument) return number;
  if (is_missing_marker(text)) return kMissing;
  if (same_letters(text, "true")) return 1;
  if (same_letters(text, "false")) return 0;
  return std::nullopt;
}

double parse_decimal(std::string_view text) {
  if (const double number = parse_short_decimal(text); !is_missing(number)) return number;
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] =
      fast_float::from_chars(text.data(), end, number, fast_float::chars_format::fixed);
  return stop == end && error == std::errc{} && std::abs(number) < 0x1p53 ? number : kMissing;
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 11> kUnits{{{"", 1},
                                                                        {"B", 1},
                                                                        {"kB", 1e3},
                                                                        {"KB", 1e3},
                                                                        {"MB", 1e6},
                                                                        {"GB", 1e9},
                                                                        {"TB", 1e12},
                                                                        {"KiB", 0x1p10},
                                                                        {"MiB", 0x1p20},
                                                                        {"GiB", 0x1p30},
                                                                        {"TiB", 0x1p40}}};
  const std::size_t end = std::min(text.find_first_not_of("0123456789. "), text.size());
  for (const auto& [name, unit] : kUnits) {
    const double bytes = parse_number(text.substr(0, end)).value_or(kMissing) * unit;
    if (text.substr(end) == name && bytes < 0x1p63) return static_cast<std::int64_t>(bytes);
  }
  return std::nullopt;
}

// A whole number ends in `.0`, or readers that guess a column's type would take it for integers.
void append_number(Buffer& out, double x) {
  constexpr std::size_t kRoom = 48;
  char* const start = out.reserve(kRoom);
  char* end = start;
  if (const double size = std::abs(x); size >= 1e-4 && size < 1e16) {
    *start = '-';
    end = write_fixed(start + (x < 0 ? 1 : 0), size);
  } else {
    end = x == 0 ? fmt::format_to(start, FMT_COMPILE("{}.0"), x)
                 : fmt::format_to(start, FMT_COMPILE("{}"), x);
  }
  out.advance(static_cast<std::size_t>(end - start));
}

std::string format_number(double x) {
  Buffer out;
  append_number(out, x);
  return std::string{out.view()};
}

void append_json_string(Buffer& out, std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return c >= 0x20 && c != 0x7F && c != '"' && c != '\\';
  };
  out.append('"');
  while (!text.empty()) {
    const auto length =
        static_cast<std::size_t>(std::ranges::find_if_not(text, is_plain) - text.begin());
    if (length == 0) {
      append_escape(out, static_cast<unsigned char>(text.front()));
      text.remove_prefix(1);
    } else {
      out.append(text.substr(0, length));
      text.remove_prefix(length);
    }
  }
  out.append('"');
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return fmt::format("{:?}{}", cut(text, kLongest), text.size() > kLongest ? "..." : "");
}

std::string_view cut(std::string_view text, std::size_t most) {
  while (most > 0 && most < text.size() && (text[most] & 0xC0) == 0x80) --most;
  return text.substr(0, most);
}

std::optional<std::string> nearest(std::string_view name, std::span<const std::string> names) {
  std::optional<std::string> best;
  std::size_t least = 1 + std::max<std::size_t>(1, (name.size() + 1) / 3);
  for (const std::string& candidate : names) {
    if (candidate.size() > name.size() + least) continue;
    if (const std::size_t distance = edit_distance(name, candidate); distance < least) {
      least = distance;
      best = candidate;
    }
  }
  return best;
}

std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> names) {
  constexpr std::size_t kMostListed = 40;
  std::string message = fmt::format("unknown {} {}; ", kind, quote(name));
  if (const auto match = nearest(name, names)) {
    return message + "did you mean " + quote(*match) + "?";
  }
  if (names.empty()) return message + "there are none";
  message += "the choices are ";
  for (std::size_t i = 0; i < std::min(names.size(), kMostListed); ++i) {
    message += (i == 0 ? "" : ", ") + quote(names[i]);
  }
  return names.size() > kMostListed ? message + ", ..." : message;
}

}  // namespace stillwell::detail
