#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Decoding steps between a file's bytes and its text: decompression, encoding and line ends.

namespace stillwell::detail {

class Converter {
 public:
  Converter() = default;
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  virtual ~Converter() = default;

  /// Consumes input from the front of `in` and returns the number of bytes written. Bad input
  /// throws `InputError`, but only from a call that has written nothing.
  virtual std::size_t convert(std::string_view& in, std::span<char> out) = 0;
  /// Throws `InputError` unless the input may end here, with `rest` left over.
  virtual void finish(std::string_view /*rest*/) const {}
};

/// nullopt if more bytes are needed to decide, and a null pointer if no conversion is needed.
using ConverterChoice = std::optional<std::unique_ptr<Converter>>;

/// Each picks a converter from the first bytes of the input. `ended` means that no more follow.
ConverterChoice choose_decompressor(std::string_view first, bool ended);
ConverterChoice choose_recoder(std::string_view first, bool ended);
ConverterChoice choose_line_ends(std::string_view first, bool ended);

/// Throws `UsageError` for an encoding that iconv does not know.
std::unique_ptr<Converter> recoder(const std::string& encoding);

}  // namespace stillwell::detail
