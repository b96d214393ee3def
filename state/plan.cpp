#include "state/plan.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

template <class Item>
std::vector<std::string> names_of(const std::vector<Item>& items) {
  std::vector<std::string> names;
  std::ranges::transform(items, std::back_inserter(names), &Item::name);
  return names;
}

std::size_t index_of(std::span<const std::string> names, const std::string& name) {
  return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
}

}  // namespace

Plan::Plan(const Job& job) {
  job.check();
  for (const std::string& column : job.key) key.push_back(read(column, "key"));
  if (!job.time.empty()) time = read(job.time, "time");

  for (const Stage& stage : job.stages) {
    Step step{{},
              stage.op.signature().input == InputKind::Scalar,
              outputs.size(),
              stage.op.signature().outputs.size()};
    std::vector<std::string> columns = stage.inputs;
    if (!stage.target.empty()) columns.push_back(stage.target);
    for (const std::string& column : columns) {
      if (const std::size_t index = index_of(output_names(), column); index < outputs.size()) {
        step.operands.push_back({index, true});
        continue;
      }
      const std::size_t index = read(column, "stage " + quote(stage.name));
      (step.takes_scalar ? reads[index].as_scalar : reads[index].as_number) = true;
      step.operands.push_back({index, false});
    }
    std::ranges::move(stage.outputs(), std::back_inserter(outputs));
    steps.push_back(std::move(step));
  }
}

std::size_t Plan::read(const std::string& name, std::string reader) {
  const std::size_t index = index_of(read_names(), name);
  if (index == reads.size()) reads.push_back({name, std::move(reader)});
  return index;
}

std::vector<std::size_t> Plan::locate(std::span<const std::string> columns) const {
  for (const OutputColumn& output : outputs) {
    if (index_of(columns, output.name) < columns.size()) {
      throw UsageError(fmt::format("the input already has a column {}; give the stage another name",
                                   quote(output.name)));
    }
  }
  std::vector<std::size_t> places;
  for (const Read& wanted : reads) {
    const auto count = std::ranges::count(columns, wanted.name);
    if (count > 1) {
      throw UsageError(fmt::format("{}: the input has {} columns named {}", wanted.reader, count,
                                   quote(wanted.name)));
    }
    if (count == 0) {
      std::vector<std::string> known = output_names();
      if (index_of(known, wanted.name) < known.size()) {
        throw UsageError(fmt::format("{}: column {} is read before the stage that adds it",
                                     wanted.reader, quote(wanted.name)));
      }
      known.insert(known.begin(), columns.begin(), columns.end());
      throw UsageError(wanted.reader + ": " + unknown_name("column", wanted.name, known));
    }
    places.push_back(index_of(columns, wanted.name));
  }
  return places;
}

std::vector<std::string> Plan::read_names() const { return names_of(reads); }
std::vector<std::string> Plan::output_names() const { return names_of(outputs); }

}  // namespace stillwell::detail
