#include "stillwell/io/export.hpp"

#include <pybind11/stl.h>

#include "export.hpp"

namespace stillwell::detail::python {
namespace {

template <class Move>
py::object transfer(const Move& move) {
  Transfer done;
  {
    const py::gil_scoped_release release;
    done = move();
  }
  return to_python(Value::object({{"shards", format_shards(done.shards)},
                                  {"keys", done.keys},
                                  {"held", done.held},
                                  {"timers", done.timers},
                                  {"pending", done.pending},
                                  {"warnings", Value::strings(done.warnings)}}));
}

}  // namespace

void bind_export(py::module_& module) {
  module.def("export_state", [](const std::string& store, const std::string& path,
                                const std::optional<std::string>& shards, bool overwrite) {
    ExportOptions options{.overwrite = overwrite};
    if (shards) options.shards = parse_shards(*shards);
    return transfer([&] { return export_state(*open_snapshot(store), path, options); });
  });
  module.def("import_state",
             [](const std::string& store, const std::string& path, std::string_view positions) {
               const ImportOptions options{parse_source_positions(positions), &builtin_catalogue()};
               return transfer([&] { return import_state(store, path, options); });
             });
  module.def("shard_of", [](const std::vector<std::string>& key) { return shard_of(key); });
}

}  // namespace stillwell::detail::python
