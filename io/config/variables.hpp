#pragma once

#include <string>

// `${VARIABLE}` in a job file's locations.

namespace stillwell::detail {

/// Replaces each `${NAME}` with the environment's value, and `$${` with `${`. In a URL's user,
/// password or setting, the value is percent-encoded. A path is then made relative to `folder`.
/// Throws `UsageError` for a variable that is not set, or is empty.
std::string expand_variables(const std::string& written, const std::string& folder = {},
                             bool are_secret = true);

/// The inverse: a text that expands to `expanded`, and has none of its variables' values.
std::string with_variables(const std::string& expanded);

}  // namespace stillwell::detail
