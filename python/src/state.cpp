#include <array>

#include "bindings.hpp"
#include "errors.hpp"
#include "state/store/location.hpp"
#include "stillwell/io/export.hpp"
#include "stillwell/state/reader.hpp"

namespace stillwell::detail::python {
namespace {

using Key = std::vector<std::string>;

py::object to_cell(const Value& cell, ColumnType type) {
  if (type == ColumnType::Time) {
    if (!cell.is<Time>()) return py::none();
    return py::cast(std::get<Time>(cell.variant()).time_since_epoch().count());
  }
  if (!cell.is<std::string>()) return to_python(cell);
  if (type == ColumnType::Bytes) return py::bytes{cell.as_string()};
  return type == ColumnType::Unsigned ? py::int_{to_python(cell)} : to_python(cell);
}

/// Returns each column's name, type and list of cells. Times are in nanoseconds.
py::list describe(const StateTable& table) {
  constexpr std::array kTypes{"int64", "uint64", "float64", "bool",
                              "text",  "time",   "bytes",   "json"};
  py::list columns;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const auto& [name, type] = table.columns[i];
    py::list cells{table.rows()};
    for (std::size_t row = 0; row < table.rows(); ++row) {
      cells[row] = to_cell(table.row(row)[i], type);
    }
    columns.append(py::make_tuple(to_str(name), kTypes.at(static_cast<std::size_t>(type)), cells));
  }
  return columns;
}

Value describe(const Verification& found) {
  return Value::object({{"commit", found.commit},
                        {"keys", found.keys},
                        {"problem_count", found.problem_count},
                        {"problems", Value::strings(found.problems)},
                        {"schema_only", Value::strings(found.schema_only)}});
}

Value describe(const Transfer& done) {
  return Value::object({{"shards", format_shards(done.shards)},
                        {"keys", done.keys},
                        {"held", done.held},
                        {"timers", done.timers},
                        {"pending", done.pending},
                        {"warnings", Value::strings(done.warnings)}});
}

}  // namespace

SqlOptions sql_options(py::handle parameters, bool dry_run) {
  return {to_value(parameters).as_list(), dry_run, &builtin_catalogue(), SignalCheck{}};
}

py::tuple describe(const SqlResult& result) {
  return py::make_tuple(describe(result.table), result.changed, result.commit);
}

void bind_state(py::module_& module) {
  module.def("store_name", [](const std::string& store) { return to_str(store_name(store)); });
  module.def("sql", [](const std::string& store, const std::string& statement,
                       py::handle parameters, bool dry_run) {
    const SqlOptions options = sql_options(parameters, dry_run);
    return describe(without_gil([&] { return sql(store, statement, options); }));
  });
  module.def("export_state", [](const std::string& store, const std::string& path,
                                const std::optional<std::string>& shards, bool overwrite) {
    ExportOptions options{.overwrite = overwrite};
    if (shards) options.shards = parse_shards(*shards);
    return to_python(
        describe(without_gil([&] { return export_state(*open_snapshot(store), path, options); })));
  });
  module.def("import_state", [](const std::string& store, const std::string& path,
                                std::string_view positions) {
    const ImportOptions options{parse_source_positions(positions), &builtin_catalogue()};
    return to_python(describe(without_gil([&] { return import_state(store, path, options); })));
  });
  module.def("shard_of", [](const std::vector<std::string>& key) { return shard_of(key); });
  py::class_<PythonServer>(module, "Server")
      .def(py::init(
          [](const std::string& store, const std::string& listen, const std::string& token) {
            return without_gil([&] {
              return std::make_unique<PythonServer>(
                  Server{store, {listen, token}, &builtin_catalogue()});
            });
          }))
      .def("url", [](const PythonServer& it) { return it.url; })
      .def("close", [](PythonServer& it) {
        std::optional<Server> closing = std::exchange(it.server, {});
        without_gil([&] { closing.reset(); });
      });
  py::class_<StateReader>(module, "StateReader")
      .def(py::init([](const std::string& store) {
        return without_gil([&] { return StateReader{open_snapshot(store), &builtin_catalogue()}; });
      }))
      .def("stages", [](const StateReader& it) { return to_python(Value::strings(it.stages())); })
      .def("info",
           [](const StateReader& it) { return to_python(without_gil([&] { return it.info(); })); })
      .def("get",
           [](const StateReader& it, const Key& key) {
             return to_python(without_gil([&] { return it.get(key); }));
           })
      .def("history",
           [](const StateReader& it, const Key& key, const std::optional<std::string>& stage) {
             return to_python(without_gil([&] { return it.history(key, stage); }));
           })
      .def("table",
           [](const StateReader& it, const std::string& stage) {
             return describe(without_gil([&] { return it.table(stage); }));
           })
      .def("sql",
           [](const StateReader& it, const std::string& statement, py::handle parameters,
              bool dry_run) {
             const SqlOptions options = sql_options(parameters, dry_run);
             return describe(without_gil([&] { return sql(it.snapshot(), statement, options); }));
           })
      .def("verify",
           [](const StateReader& it) {
             return to_python(describe(without_gil([&] { return it.verify(); })));
           })
      .def("backup", &StateReader::backup, py::call_guard<py::gil_scoped_release>());
}

}  // namespace stillwell::detail::python
