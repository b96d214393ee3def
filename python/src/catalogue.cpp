// The operators' declarations, from which the package makes its classes, and their fits.

#include "stillwell/core/catalogue.hpp"

#include <algorithm>
#include <array>

#include "bindings.hpp"
#include "errors.hpp"
#include "stream_input.hpp"

namespace stillwell::detail::python {
namespace {

/// The arguments of an operator that is fitted to one series.
py::object fit_arguments(const std::string& name, py::handle given, const Columns& inputs,
                         ArrayColumn* time) {
  const Fit fit = builtin_catalogue().fitter(name);
  const Value arguments = to_value(given);
  ArrayInput input{inputs, time, Signature{}};
  return to_python(without_gil([&] {
    History history{inputs.size()};
    in_parts(input.rows(), [&](std::size_t first, std::size_t count) {
      const BatchInput part = input.read(first, count);
      for (std::size_t i = 0; i < count; ++i) {
        for (const double* column : part.numbers) history.numbers.push_back(column[i]);
        if (part.times != nullptr) history.times.push_back(part.times[i]);
      }
    });
    return fit(arguments, {&history, 1});
  }));
}

Value describe_param(const ParamInfo& param) {
  constexpr std::array kTypes{"number", "integer", "boolean", "choice", "extent",  "array",
                              "text",   "level",   "columns", "column", "document"};
  return Value::object({{"name", param.name},
                        {"help", param.help},
                        {"accepts", param.accepts()},
                        {"type", kTypes.at(static_cast<std::size_t>(param.type))},
                        {"choices", Value::strings(param.choices)},
                        {"default", param.default_value},
                        {"required", param.required},
                        {"counts_inputs", param.counts_inputs}});
}

py::object describe_catalogue() {
  constexpr std::array kInputs{"number", "scalar", "numbers", "observation"};
  Value::List entries;
  for (const Catalogue::Entry& entry : builtin_catalogue().entries()) {
    const OperatorInfo& info = *entry.info;
    Value::List params;
    std::ranges::transform(info.params, std::back_inserter(params), describe_param);
    Value outputs;
    for (const OutputInfo& output : info.outputs) outputs.set(output.name, output.help);
    Value::List examples;
    for (const Example& example : info.examples) {
      examples.push_back(
          Value::object({{"arguments", example.arguments}, {"inputs", example.inputs}}));
    }
    entries.push_back(Value::object({{"name", info.name},
                                     {"help", info.help},
                                     {"details", info.details},
                                     {"input", kInputs.at(static_cast<std::size_t>(entry.input))},
                                     {"fits", info.fit != nullptr},
                                     {"params", params},
                                     {"outputs", outputs},
                                     {"examples", examples}}));
  }
  return to_python(entries);
}

}  // namespace

void bind_catalogue(py::module_& module) {
  module.def("catalogue", describe_catalogue);
  module.def("fit", fit_arguments);
}

}  // namespace stillwell::detail::python
