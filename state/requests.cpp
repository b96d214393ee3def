// Both ends of each request to a running pipeline. A request is an object that names its `command`.

#include "state/requests.hpp"

#include "state/control.hpp"

namespace stillwell {

Rescaled rescale_running(const std::string& location, WorkerCount workers) {
  const Value answer = detail::ask_pipeline(
      location, Value::object({{"command", "rescale"}, {"workers", workers.value()}}));
  const auto count = [&](const char* name) {
    return static_cast<std::size_t>(answer[name].as_integer());
  };
  return {count("from"), count("to"), count("shards_moved"), answer["load_moved"].as_number()};
}

Value detail::answer_request(const Value& request, Router& router) {
  if (request["command"] != Value{"rescale"}) {
    throw UsageError("the running job does not know the command " + request["command"].json());
  }
  return router.rescale(WorkerCount::from_value(request["workers"])).value();
}

}  // namespace stillwell
