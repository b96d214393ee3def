#include "state/runtime/sink_layout.hpp"

#include <algorithm>

namespace stillwell::detail {
namespace {

/// A date whose time of day is in another column is not the event time.
bool is_time_column(const Plan& plan, const std::string& name) {
  return plan.time && !plan.time_of_day && plan.reads[*plan.time].name == name;
}

/// The type that follows from how the job reads a column.
DataType type_by_use(const Plan& plan, const std::string& name) {
  const auto read = std::ranges::find(plan.reads, name, &Plan::Read::name);
  if (read == plan.reads.end()) return {};
  const auto index = static_cast<std::size_t>(read - plan.reads.begin());
  if (is_time_column(plan, name)) return {OutputType::Time};
  if (std::ranges::count(plan.key, index) > 0 || index == plan.time || index == plan.time_of_day) {
    return {OutputType::Text};
  }
  return read->number_column ? DataType{OutputType::Number} : DataType{};
}

}  // namespace

Layout sink_layout(const Plan& plan, const Source& source,
                   std::span<const std::string> source_columns,
                   const std::vector<std::string>& columns,
                   const std::vector<std::string>& chosen) {
  Layout layout = chosen.empty() ? Layout{columns, plan.output_names()} : Layout{chosen};
  layout.untyped = source.syntax() == "csv" || source.syntax() == "tsv";
  layout.avro_type = std::bind_front(&Source::avro_type, &source);
  const std::vector<DataType> declared = source.types();
  const auto input_type = [&](const std::string& name) {
    const auto place =
        static_cast<std::size_t>(std::ranges::find(source_columns, name) - source_columns.begin());
    const DataType own = place < declared.size() ? declared[place] : DataType{};
    const DataType used = type_by_use(plan, name);
    // Arrow's null type has no cells, and says nothing of the values to come.
    return own.cells || !used.cells ? own : used;
  };
  const auto output_type = [&](std::size_t index) {
    const auto is_number = [&](std::size_t read) {
      return input_type(plan.reads[read].name).cells == OutputType::Number;
    };
    const OutputColumn& output = plan.outputs[index];
    const bool is_fixed =
        !output.passes_values || std::ranges::all_of(plan.output_sources[index], is_number);
    return is_fixed ? DataType{output.type} : DataType{};
  };
  for (const auto* const names : {&layout.columns, &layout.added}) {
    for (const std::string& name : *names) {
      if (is_time_column(plan, name)) layout.time_column = layout.types.size();
      const auto output = std::ranges::find(plan.outputs, name, &OutputColumn::name);
      layout.types.push_back(output != plan.outputs.end() ? output_type(static_cast<std::size_t>(
                                                                output - plan.outputs.begin()))
                                                          : input_type(name));
    }
  }
  return layout;
}

}  // namespace stillwell::detail
