#pragma once

#include <cstdint>
#include <span>

#include "stillwell/state/job.hpp"

namespace stillwell::detail {

/// Returns the value of `kJobEntry`: everything that a reader needs and that a writer must match.
/// `tables` holds each stage's state table.
Value describe_job(const Job& job, std::span<const std::uint32_t> tables);

}  // namespace stillwell::detail
