#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// The steps that may lie between a file's bytes and its text.

namespace stillwell::detail {

class Converter {
 public:
  Converter() = default;
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  virtual ~Converter() = default;

  /// Takes what it can from the front of `in`, and returns how much it wrote. Bad input throws
  /// `InputError`, but only from a call that has written nothing.
  virtual std::size_t convert(std::string_view& in, std::span<char> out) = 0;
  /// Throws `InputError` unless the input may end here, with `rest` left over.
  virtual void finish(std::string_view /*rest*/) const {}
};

/// Nothing if more bytes are needed to tell, and null if the step is not needed.
using Verdict = std::optional<std::unique_ptr<Converter>>;

/// Each looks at the first bytes, which may be all that there are.
Verdict choose_unpacker(std::string_view first, bool ended);
Verdict choose_recoder(std::string_view first, bool ended);
Verdict choose_line_ends(std::string_view first, bool ended);

/// Throws `UsageError` for an encoding that iconv does not know.
std::unique_ptr<Converter> recoder(const std::string& encoding);

}  // namespace stillwell::detail
