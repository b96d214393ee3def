#pragma once

#include <cstdint>
#include <span>

#include "stillwell/state/job.hpp"

namespace stillwell::detail {

/// The value of `kJobEntry`: all that a reader needs to know, and that a writer must agree with.
/// `tables` has one for each stage.
Value describe_job(const Job& job, std::span<const std::uint32_t> tables);

}  // namespace stillwell::detail
