#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/io/files.hpp"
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
  /// The job's settings by name, as a job file would have them. Null if there was no flag.
  std::map<std::string, Value> settings;
  std::vector<std::string> stages;
  /// Empty means standard input.
  std::vector<std::string> inputs;
  /// The default is the job's destinations, or else standard output.
  std::optional<std::string> output;
  std::optional<std::string> input_format;
  std::optional<std::string> output_format;
  Dialect dialect;
  bool guard_formulas = false;
  std::optional<std::string> state;
  std::optional<std::string> rejects;
  std::optional<std::string> group;
  bool evolve = false;
  std::vector<std::string> reset;
  std::string commit_interval = "100ms";
  ListenArguments listen;
  bool keep_open = false;
  bool follow = false;
  bool new_input = false;
  bool overwrite = false;
  bool quiet = false;
};

/// Returns the exit status.
int run(const RunArguments& arguments, const Catalogue& catalogue);

/// Prints the one stage with its parameters fitted to the input, or with `as_job` a job file.
void fit(const RunArguments& arguments, bool as_job, const Catalogue& catalogue);

/// Sets those of the job's settings that were given as flags.
void apply_settings(const RunArguments& arguments, Job& job);
FileRunOptions options_of(const RunArguments& arguments);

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
