#include "core/os/block_pool.hpp"

namespace stillwell::detail {

char* BlockPool::Depot::take(std::size_t size_class) {
  constexpr std::size_t kDoublings = 7;
  const std::scoped_lock lock{mutex_};
  if (std::vector<char*>& ready = bundles_[size_class]; !ready.empty()) {
    char* const bundle = ready.back();
    ready.pop_back();
    return bundle;
  }
  const std::size_t size = size_class * kGrain;
  if (chunks_.empty() || used_ + (kBundle * size) > chunks_.back().size()) {
    const std::size_t doublings = std::min(chunks_.size(), kDoublings);
    chunks_.emplace_back().resize((kBundle * kLargest) << doublings);
    used_ = 0;
  }
  char* const bundle = chunks_.back().data() + std::exchange(used_, used_ + (kBundle * size));
  for (std::size_t i = 0; i < kBundle; ++i) link(bundle + (i * size), bundle + ((i + 1) * size));
  return bundle;
}

void BlockPool::Depot::give_back(char* bundle, std::size_t size_class) {
  const std::scoped_lock lock{mutex_};
  bundles_[size_class].push_back(bundle);
}

}  // namespace stillwell::detail
