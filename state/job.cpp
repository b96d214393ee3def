#include "stillwell/state/job.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

void check_stage(const Stage& stage, bool has_time) {
  if (stage.name.empty() || stage.name.starts_with('_')) {
    throw UsageError("a name must not be empty, or start with _ as the store's own tables do");
  }
  if (std::ranges::count(stage.inputs, "") > 0) throw UsageError("an input has no name");
  const Signature& signature = stage.op.signature();
  if (signature.needs_time && !has_time) {
    throw UsageError(signature.name() + " measures durations, so the job needs a time column");
  }
  signature.check_call(stage.inputs.size(), !stage.target.empty(), has_time);
}

}  // namespace

std::vector<OutputColumn> Stage::outputs() const {
  std::vector<OutputColumn> columns = op.signature().outputs;
  for (OutputColumn& column : columns) {
    column.name = columns.size() == 1 ? name : name + "_" + column.name;
  }
  return columns;
}

void Job::check() const {
  if (stages.empty()) throw UsageError("a job needs at least one stage");
  if (std::ranges::count(key, "") > 0) throw UsageError("a key column has no name");
  if (time_unit) parse_time_unit(time_unit_name(*time_unit));
  std::set<std::string> names;
  std::set<std::string> columns;
  for (const Stage& stage : stages) {
    try {
      check_stage(stage, !time.empty());
      if (!names.insert(stage.name).second) throw UsageError("an earlier stage has that name");
      for (const OutputColumn& column : stage.outputs()) {
        if (!columns.insert(column.name).second) {
          throw UsageError("an earlier stage also adds the column " + quote(column.name));
        }
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("stage {}: {}", quote(stage.name), error.what()));
    }
  }
}

std::vector<OutputColumn> Job::outputs() const {
  std::vector<OutputColumn> columns;
  for (const Stage& stage : stages) std::ranges::move(stage.outputs(), std::back_inserter(columns));
  return columns;
}

Duration parse_time_unit(std::string_view name) {
  if (name != "s" && name != "ms" && name != "us" && name != "ns") {
    throw UsageError("time_unit must be s, ms, us or ns, not " + quote(name));
  }
  return Extent{"1" + std::string{name}}.duration();
}

std::string time_unit_name(Duration unit) { return format_duration(unit).substr(1); }

}  // namespace stillwell
