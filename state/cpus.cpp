#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include <sched.h>

#include "stillwell/state/crew.hpp"

namespace stillwell {
namespace {

namespace fs = std::filesystem;

/// Lowers `cpus` to a control group's quota, if it has one. Version 2 has both numbers in one file.
void apply_quota(const fs::path& group, std::size_t& cpus) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream{group / "cpu.max"} >> quota >> period)) {
    std::ifstream{group / "cpu.cfs_quota_us"} >> quota;
    std::ifstream{group / "cpu.cfs_period_us"} >> period;
  }
  if (quota <= 0 || period <= 0) return;
  cpus = std::min(cpus, static_cast<std::size_t>((quota + period - 1) / period));
}

std::size_t quota_of_process() {
  std::size_t cpus = ~std::size_t{0};
  std::ifstream groups{"/proc/self/cgroup"};
  // A line is `number:controllers:path`, and each group on that path may set a quota.
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    if (second == std::string::npos) continue;
    fs::path group = fs::path{"/sys/fs/cgroup"} / line.substr(first, second - first);
    apply_quota(group, cpus);
    for (const fs::path& part : fs::path{line.substr(second + 1)}.relative_path()) {
      apply_quota(group /= part, cpus);
    }
  }
  return cpus;
}

}  // namespace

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

}  // namespace stillwell
