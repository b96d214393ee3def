#include "state/runtime/unseen_columns.hpp"

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

std::optional<std::string> likely_meant(const std::string& name, std::vector<std::string> known,
                                        std::span<const OutputColumn> outputs) {
  // What a nested field contains is not recorded, and any short name resembles the others.
  const auto contains_it = [&](const std::string& it) { return name.starts_with(it + '.'); };
  if (name.size() <= 2 || std::ranges::any_of(known, contains_it)) return std::nullopt;
  for (const OutputColumn& output : outputs) known.push_back(output.name);
  if (auto near = nearest(name, known)) return near;
  // A stage's further outputs are named with a suffix.
  for (const OutputColumn& output : outputs) {
    if (name.starts_with(output.name + '_')) return output.name;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> check_unseen_columns(const Plan& plan,
                                              std::span<const std::string> columns,
                                              const std::multiset<std::string>& unseen) {
  std::vector<std::string> known;
  for (const std::string& column : columns) {
    if (!unseen.contains(column) && !is_private(column)) known.push_back(column);
  }
  std::vector<std::string> warnings;
  for (const Plan::Read& read : plan.reads) {
    if (!unseen.contains(read.name)) continue;
    const std::string problem = fmt::format("{}: no message is known to have had the field {}",
                                            read.reader, quote(read.name));
    const auto earlier = std::span{plan.all_outputs}.first(read.earlier_outputs);
    if (const auto meant = likely_meant(read.name, known, earlier)) {
      throw UsageError(
          fmt::format("{}; did you mean {}? If the name is right, start the job with it, since a "
                      "run only warns",
                      problem, quote(*meant)));
    }
    warnings.push_back(problem);
  }
  return warnings;
}

}  // namespace stillwell::detail
