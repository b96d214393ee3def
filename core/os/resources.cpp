#include "core/os/resources.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include <sys/resource.h>
#include <unistd.h>

#include <sched.h>

namespace stillwell::detail {
namespace {

namespace fs = std::filesystem;

/// The folders of the process's control groups and their ancestors. Each may set a limit.
std::vector<fs::path> control_groups() {
  std::vector<fs::path> all;
  std::ifstream groups{"/proc/self/cgroup"};
  // A line is `number:controllers:path`.
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    if (second == std::string::npos) continue;
    all.push_back(fs::path{"/sys/fs/cgroup"} / line.substr(first, second - first));
    for (const fs::path& part : fs::path{line.substr(second + 1)}.relative_path()) {
      all.push_back(all.back() / part);
    }
  }
  return all;
}

/// The smallest CPU quota of any control group. cgroup v2 has both numbers in one file.
std::size_t quota_of_process() {
  std::size_t cpus = ~std::size_t{0};
  for (const fs::path& group : control_groups()) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(std::ifstream{group / "cpu.max"} >> quota >> period)) {
      std::ifstream{group / "cpu.cfs_quota_us"} >> quota;
      std::ifstream{group / "cpu.cfs_period_us"} >> period;
    }
    if (quota <= 0 || period <= 0) continue;
    cpus = std::min(cpus, static_cast<std::size_t>((quota + period - 1) / period));
  }
  return cpus;
}

}  // namespace

std::int64_t default_memory_limit() {
  constexpr std::int64_t kLeast = std::int64_t{16} << 20;
  const std::int64_t page = ::sysconf(_SC_PAGESIZE);
  std::int64_t most = page * ::sysconf(_SC_PHYS_PAGES);
  for (const fs::path& group : control_groups()) {
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (std::int64_t limit = 0; std::ifstream{group / file} >> limit)
        most = std::min(most, limit);
    }
  }
  // An address-space limit also counts libraries and everything else that is already mapped.
  std::int64_t mapped = 0;
  std::ifstream{"/proc/self/statm"} >> mapped;
  for (const auto& [resource, used] : {std::pair{RLIMIT_AS, mapped * page}, {RLIMIT_DATA, 0}}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
      most = std::min(most, static_cast<std::int64_t>(limit.rlim_cur) - used);
    }
  }
  return std::max(kLeast, most / 4);
}

std::size_t usable_cpus() {
  static const std::size_t quota = quota_of_process();
  std::size_t cpus = std::thread::hardware_concurrency();
#ifdef CPU_COUNT
  if (cpu_set_t allowed; ::sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cpus = static_cast<std::size_t>(CPU_COUNT(&allowed));
  }
#endif
  return std::clamp<std::size_t>(cpus, 1, quota);
}

}  // namespace stillwell::detail
