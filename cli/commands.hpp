#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/io/job_file.hpp"
#include "stillwell/io/server.hpp"

// The subcommands, without argument parsing. Each throws a Stillwell error on failure.

namespace stillwell::detail::cli {

/// A store's location, and the operator catalogue that is used to display and check its states.
struct StoreArgument {
  std::string location;
  const Catalogue* catalogue;
};

struct ListenArguments {
  std::optional<std::string> address;
  std::optional<std::string> token_file;

  /// Reads the token from the file, or else STILLWELL_TOKEN. A flag would expose it to other users.
  [[nodiscard]] ServerOptions options() const;
};

struct RunArguments {
  std::optional<std::string> job_file;
  /// The job's settings and the run's by name, as a job file would have them. Null if there was no
  /// flag.
  std::map<std::string, Value> settings;
  std::map<std::string, Value> run_settings;
  std::vector<std::string> stages;
  /// The default is the job's destinations, or else standard output.
  std::optional<std::string> output;
  /// Whether a flag has chosen the log's format.
  bool has_log_format = false;
  bool new_input = false;
  bool overwrite = false;
  bool quiet = false;
};

/// Returns the exit status.
int run(const RunArguments& arguments, const Catalogue& catalogue);

/// Throws what `run` would throw before its first row, and writes nothing.
void check(const RunArguments& arguments, const Catalogue& catalogue);

/// Prints the one stage with its parameters fitted to the input, or with `as_job` a job file.
void fit(const RunArguments& arguments, bool as_job, const Catalogue& catalogue);

/// Sets those of the settings that were given as flags.
void apply_settings(const RunArguments& arguments, Job& job);
void apply_settings(const RunArguments& arguments, RunSettings& settings);

/// Parses a flag's value as a job file would: as a number if possible, and otherwise as text.
Value number_or_text(const std::string& text);

/// Serves the store until SIGINT or SIGTERM.
void serve(const StoreArgument& store, const ListenArguments& arguments);

void rescale(const std::string& store, const std::string& workers);

/// Lists the operators, one per line, or describes the named one. Markdown describes all in full.
void ops(const std::optional<std::string>& name, bool markdown, const Catalogue& catalogue);

struct TransferArguments {
  std::string file = "-";
  std::optional<std::string> shards;
  std::string positions = "check";
  bool overwrite = false;
  bool quiet = false;
};

void state_export(const StoreArgument& store, const TransferArguments& arguments);
void state_import(const StoreArgument& store, const TransferArguments& arguments);
void state_info(const StoreArgument& store, bool json);
void state_get(const StoreArgument& store, const std::vector<std::string>& key,
               const std::optional<std::string>& stage);

void state_history(const StoreArgument& store, const std::vector<std::string>& key,
                   const std::optional<std::string>& stage);
void state_backup(const StoreArgument& store, const std::string& folder, bool quiet);
void state_verify(const StoreArgument& store);
void state_repartition(const StoreArgument& store, const std::string& partitioner);

struct SqlArguments {
  std::string statement;
  std::vector<std::string> parameters;
  std::string format = "table";
  bool dry_run = false;
};

void state_sql(const StoreArgument& store, const SqlArguments& arguments);

}  // namespace stillwell::detail::cli
