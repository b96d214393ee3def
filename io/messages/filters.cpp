#include "io/messages/filters.hpp"

namespace stillwell::detail {

bool FilterSyntax::overlap(std::string_view a, std::string_view b) const {
  for (std::string_view* const filter : {&a, &b}) {
    if (shared_prefix.empty() || !filter->starts_with(shared_prefix)) continue;
    filter->remove_prefix(filter->find(separator, shared_prefix.size()) + 1);
  }
  while (true) {
    const std::string_view left = a.substr(0, a.find(separator));
    const std::string_view right = b.substr(0, b.find(separator));
    if (left == any_rest || right == any_rest) return true;
    if (left != right && left != any_level && right != any_level) return false;
    if (left == a && right == b) return true;
    if (left == a) return rest_may_be_empty && b.substr(right.size() + 1) == any_rest;
    if (right == b) return rest_may_be_empty && a.substr(left.size() + 1) == any_rest;
    a.remove_prefix(left.size() + 1);
    b.remove_prefix(right.size() + 1);
  }
}

}  // namespace stillwell::detail
