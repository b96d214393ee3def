#pragma once

#include <cstdint>

namespace stillwell::detail {

/// The `memory_limit` of a job that gives none: a quarter of the least that the machine, the
/// process's control groups and its resource limits allow.
std::int64_t default_memory_limit();

}  // namespace stillwell::detail
