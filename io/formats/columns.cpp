#include "io/formats/columns.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace stillwell::detail {

std::vector<std::size_t> union_columns(std::vector<std::string>& columns,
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

std::string normalised_name(std::string_view name) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  std::string plain;
  if (name.size() > 1 && name.starts_with('#')) name.remove_prefix(1);  // Commented-out header.
  for (; !name.empty(); name.remove_prefix(name.starts_with(kNoBreakSpace) ? 2 : 1)) {
    const char c = name.front();
    if (name.starts_with(kNoBreakSpace) ||
        std::string_view{" \t\r\n_-"}.find(c) != std::string_view::npos)
      continue;
    plain += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return plain;
}

void match_column_names(std::vector<std::string>& columns, const std::vector<std::string>& wanted) {
  for (const std::string& name : wanted) {
    if (std::ranges::count(columns, name) > 0) continue;
    // An unnamed first column is an index, which pandas calls "Unnamed: 0".
    if ((name == "index" || name == "Unnamed: 0") && !columns.empty() && columns.front().empty()) {
      columns.front() = name;
      continue;
    }
    const auto is_alike = [&, plain = normalised_name(name)](const std::string& column) {
      return !plain.empty() && normalised_name(column) == plain &&
             std::ranges::count(wanted, column) == 0;
    };
    if (std::ranges::count_if(columns, is_alike) == 1) {
      *std::ranges::find_if(columns, is_alike) = name;
    }
  }
}

}  // namespace stillwell::detail
