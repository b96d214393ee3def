#include "io/columnar/output_mark.hpp"

#include <array>

#include <sys/xattr.h>

#include "io/columnar/dataset.hpp"
#include "io/columnar/module.hpp"

namespace stillwell::detail {
namespace {

constexpr const char* kMarkAttribute = "user.stillwell.output";

std::string mark_text_of(const std::string& path) try {
  if (columnar_format_by_content(path)) return arrow_module().open(path, false)->output_mark();
  std::array<char, 32> text{};
  const auto length = ::getxattr(path.c_str(), kMarkAttribute, text.data(), text.size());
  return {text.data(), length > 0 ? static_cast<std::size_t>(length) : 0};
} catch (const InputError&) {
  return "";
}

}  // namespace

std::optional<OutputMark> OutputMark::of(const std::string& path) {
  const std::string text = mark_text_of(path);
  const OutputMark mark{text.starts_with("stored"), text.ends_with("in_input")};
  return mark.text() == text ? std::optional{mark} : std::nullopt;
}

std::string OutputMark::text() const {
  return std::string{has_store ? "stored" : "unstored"} + (is_in_input ? ",in_input" : "");
}

// A failure is safe: a file without a mark is replaced only on request.
void OutputMark::attach(const std::string& path) const {
  const std::string value = text();
  (void)::setxattr(path.c_str(), kMarkAttribute, value.data(), value.size(), 0);
}

}  // namespace stillwell::detail
