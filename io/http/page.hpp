#pragma once

#include <optional>
#include <string_view>

#include "io/http/message.hpp"

namespace stillwell::detail::http {

/// One of the files in io/http/page, which the build puts into the library.
std::optional<Answer> page_file(std::string_view path);

}  // namespace stillwell::detail::http
