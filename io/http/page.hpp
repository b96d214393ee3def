#pragma once

#include <optional>
#include <string_view>

#include "io/http/message.hpp"

namespace stillwell::detail::http {

/// Looks up a file of io/http/page. The build embeds these files in the library.
std::optional<HttpResponse> page_file(std::string_view path);

}  // namespace stillwell::detail::http
