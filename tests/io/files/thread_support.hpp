#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/os/thread_pool.hpp"
#include "support.hpp"

namespace stillwell {

/// The sizes that a crew has in turn, one for each batch.
using Sizes = std::vector<std::size_t>;

class WithCrew : public ::testing::TestWithParam<Sizes> {
 protected:
  void between_batches() { threads.resize(GetParam()[++batches_ % GetParam().size()]); }
  [[nodiscard]] std::string path(const std::string& name) const {
    return folder_.path() + '/' + name;
  }

  detail::ThreadPool threads{GetParam().front()};

 private:
  TempFolder folder_;
  std::size_t batches_ = 0;
};

inline auto crew_sizes() {
  return ::testing::Values(Sizes{1}, Sizes{2}, Sizes{3}, Sizes{8}, Sizes{8, 1, 1, 3, 2, 1, 5});
}

inline std::string name_of_sizes(const ::testing::TestParamInfo<Sizes>& sizes) {
  return sizes.param.size() == 1 ? std::to_string(sizes.param.front()) : "Resized";
}

}  // namespace stillwell
