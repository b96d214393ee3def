#include "stillwell/core/catalogue.hpp"

#include <algorithm>

#include "stillwell/core/text.hpp"

namespace stillwell {

void Catalogue::add(const Entry& entry) {
  const std::string& name = entry.info->name;
  const auto has_name = [&](const Entry& other) { return other.info->name == name; };
  if (name == "chain" || std::ranges::any_of(entries_, has_name)) {
    throw UsageError("the catalogue already has an operator named " + detail::quote(name));
  }
  entries_.push_back(entry);
}

const Catalogue::Entry& Catalogue::find(std::string_view name) const {
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (entry.info->name == name) return entry;
    names.push_back(entry.info->name);
  }
  throw UsageError(detail::unknown_name("operator", name, names));
}

Fit Catalogue::fitter(std::string_view name) const {
  if (const Fit fit = find(name).info->fit) return fit;
  std::string others;
  for (const Entry& entry : entries_) {
    if (entry.info->fit != nullptr) others += (others.empty() ? "" : ", ") + entry.info->name;
  }
  throw UsageError(std::string{name} + " cannot be fitted. These can: " + others);
}

AnyOperator Catalogue::make(const Value& description, std::size_t inputs) const {
  if (!description["op"].is<std::string>()) throw UsageError("op must name an operator");
  const std::string& name = description["op"].as_string();
  Value arguments = description.without({"op", "pick"});
  const auto make_chain = [&] {
    if (arguments.as_object().size() != 1 || !arguments["steps"].is<Value::List>()) {
      throw UsageError("a chain has a list of steps, and no parameters of its own");
    }
    std::vector<AnyOperator> steps;
    for (const Value& step : arguments["steps"].as_list()) {
      steps.push_back(make(step, steps.empty() ? inputs : 0));
    }
    return AnyOperator::chain(steps);
  };
  const auto make_one = [&](const Entry& entry) {
    for (const detail::ParamInfo& param : entry.info->params) {
      if (param.counts_inputs && inputs > 0 && arguments[param.name].is_null()) {
        arguments.set(param.name, inputs);
      }
    }
    return entry.make(arguments);
  };
  const AnyOperator op = name == "chain" ? make_chain() : make_one(find(name));
  return description["pick"].is_null() ? op : op.pick(description["pick"].as_string());
}

}  // namespace stillwell
