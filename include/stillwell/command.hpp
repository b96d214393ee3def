#pragma once

#include "stillwell/core/catalogue.hpp"

namespace stillwell {

/// Runs the `stillwell` command with the operators of `catalogue`, and returns its exit status.
/// Call it from `main`: it writes to the standard streams, and handles SIGINT and SIGTERM.
int run_command(int argc, char** argv, const Catalogue& catalogue);

}  // namespace stillwell
