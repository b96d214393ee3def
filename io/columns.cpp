#include "io/columns.hpp"

#include <map>
#include <numeric>

namespace stillwell::detail {

std::vector<std::size_t> unite(std::vector<std::string>& columns,
                               const std::vector<std::string>& more) {
  std::vector<std::size_t> places(more.size());
  if (columns == more) {
    std::iota(places.begin(), places.end(), std::size_t{0});
    return places;
  }
  std::multimap<std::string, std::size_t> unclaimed;
  for (std::size_t i = 0; i < columns.size(); ++i) unclaimed.emplace(columns[i], i);
  for (std::size_t i = 0; i < more.size(); ++i) {
    const auto found = unclaimed.lower_bound(more[i]);
    if (found != unclaimed.end() && found->first == more[i]) {
      places[i] = found->second;
      unclaimed.erase(found);
    } else {
      places[i] = columns.size();
      columns.push_back(more[i]);
    }
  }
  return places;
}

}  // namespace stillwell::detail
