#pragma once

#include <cstddef>
#include <cstdint>

namespace stillwell::detail {

/// A quarter of the smallest of physical memory, the cgroup limits and the resource limits.
std::int64_t default_memory_limit();

/// How many CPUs this process may use, by its affinity mask and its control group's quota.
std::size_t usable_cpus();

}  // namespace stillwell::detail
