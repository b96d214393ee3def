#include "stillwell/io/sql.hpp"

#include "io/sql/statement.hpp"
#include "state/runtime/pipeline_access.hpp"

namespace stillwell {
namespace {

/// A statement to run. Operators come from `job` if it is set, and otherwise from the catalogue.
struct Request {
  std::string_view statement;
  const SqlOptions* options;
  const Job* job = nullptr;
};

detail::Operators operators_for(const Request& request, const Value& stored) {
  if (request.job == nullptr) return detail::operators_of(stored, request.options->catalogue);
  detail::Operators operators;
  for (const Stage& stage : request.job->stages) {
    const Value& described = stored["stages"][stage.name];
    if (!detail::describes_lookup(described) &&
        described["schema"] == stage.op.signature().schema) {
      operators.emplace(detail::table_of(described), stage.op);
    }
  }
  return operators;
}

class Execution {
 public:
  Execution(const Snapshot& snapshot, const Request& request)
      : Execution(snapshot, request, detail::read_job_entry(snapshot)) {}

  [[nodiscard]] bool is_edit() const { return statement_.is_edit(); }

  /// Runs a query, or an edit as a dry run.
  SqlResult show() {
    if (!is_edit()) {
      return {statement_.run(request_.options->check), false, 0, session_.snapshot->commit()};
    }
    session_.dry_run_cells.emplace();
    statement_.run(request_.options->check);
    using enum ColumnType;
    return {{{{"table", Text}, {"change", Text}, {"key", Json}, {"before", Json}, {"after", Json}},
             std::move(*session_.dry_run_cells)},
            true,
            session_.changed,
            session_.snapshot->commit()};
  }

  std::vector<detail::Changes> edit(SqlResult& result) {
    statement_.run(request_.options->check);
    result = {{}, true, session_.changed, session_.snapshot->commit()};
    if (session_.edit.empty()) return {};
    Value progress = detail::read_meta(*session_.snapshot, detail::kProgressEntry);
    const std::int64_t keys =
        progress["keys"].as_integer() + session_.edit.prune_empty_keys(session_.parts);
    progress.set("keys", std::max<std::int64_t>(keys, 0));
    progress.set("timers", progress["timers"].as_integer() -
                               static_cast<std::int64_t>(session_.deleted_timers));
    std::string recorded{request_.statement};
    if (const auto& given = request_.options->parameters; !given.empty()) {
      recorded += " -- " + Value(given).json();
    }
    return session_.edit.finish(progress, "sql", recorded, session_.changed);
  }

 private:
  Execution(const Snapshot& snapshot, const Request& request, const Value& job)
      : request_(request),
        session_(snapshot, job, operators_for(request, job)),
        statement_(tables_of(session_), request.statement, request.options->parameters) {}

  static std::vector<std::unique_ptr<detail::SqlTable>> tables_of(detail::SqlSession& session) {
    auto tables = detail::entry_tables(session);
    std::ranges::move(detail::own_tables(session), std::back_inserter(tables));
    return tables;
  }

  Request request_;
  detail::SqlSession session_;
  detail::SqlStatement statement_;
};

/// Prepares the statement on a snapshot first, so that a query or an error never blocks a job.
template <class Commit>
SqlResult execute(std::unique_ptr<Snapshot> snapshot, const Request& request,
                  const Commit& commit) {
  if (Execution first{*snapshot, request}; !first.is_edit() || request.options->dry_run) {
    return first.show();
  }
  snapshot.reset();
  SqlResult result;
  const std::uint64_t made =
      commit([&](const Snapshot& newest) { return Execution{newest, request}.edit(result); });
  if (made > 0) result.commit = made;
  return result;
}

}  // namespace

SqlResult sql(const Snapshot& snapshot, std::string_view statement, const SqlOptions& options) {
  Execution execution{snapshot, {statement, &options}};
  if (execution.is_edit() && !options.dry_run) throw UsageError("a snapshot is read-only");
  return execution.show();
}

SqlResult sql(const std::string& location, std::string_view statement, const SqlOptions& options) {
  return execute(open_snapshot(location), {statement, &options}, [&](const detail::Editor& editor) {
    return detail::edit_store(location, editor, options.catalogue);
  });
}

SqlResult sql(Store& store, std::string_view statement, const SqlOptions& options) {
  return execute(store.snapshot(), {statement, &options}, [&](const detail::Editor& editor) {
    return detail::edit_store(store, editor, options.catalogue);
  });
}

SqlResult sql(Pipeline& pipeline, std::string_view statement, const SqlOptions& options) {
  // A pipeline that has committed nothing has no tables yet.
  if (pipeline.snapshot()->commit() == 0) pipeline.commit();
  return execute(
      pipeline.snapshot(), {statement, &options, &detail::resolved_job(pipeline)},
      [&](const detail::Editor& editor) { return detail::edit_pipeline(pipeline, editor); });
}

}  // namespace stillwell
