#pragma once

#include <cstddef>
#include <cstdint>

namespace stillwell::detail {

/// The `memory_limit` of a job that gives none: a quarter of the least that the machine, the
/// process's control groups and its resource limits allow.
std::int64_t default_memory_limit();

/// How many CPUs this process may use, by its affinity mask and its control group's quota.
std::size_t usable_cpus();

}  // namespace stillwell::detail
