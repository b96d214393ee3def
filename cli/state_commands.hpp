#pragma once

#include <optional>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "commands.hpp"

namespace stillwell::detail::cli {

/// Declares an option that may be repeated. Each value is appended verbatim to `values`.
CLI::Option* add_repeated(CLI::App& command, const char* flag, std::vector<std::string>& values,
                          const char* help);

/// The arguments of `stillwell state` and its subcommands.
class StateCommands {
 public:
  StateCommands(CLI::App& app, const Catalogue& catalogue);
  StateCommands(const StateCommands&) = delete;
  StateCommands& operator=(const StateCommands&) = delete;
  ~StateCommands() = default;

  /// Whether the subcommand reads its remaining arguments as a key.
  static bool takes_key(const std::string& name) { return name == "get" || name == "history"; }

  /// Runs the chosen subcommand, or returns false if there is none. `more` is what follows `--`.
  [[nodiscard]] bool run(const std::vector<std::string>& more) const;

 private:
  CLI::App* add(const char* name, const char* help);

  CLI::App* state_;
  StoreArgument store_;
  std::string partitioner_;
  std::string format_ = "text";
  std::optional<std::string> stage_;
  TransferArguments transfer_;
  SqlArguments sql_;
};

}  // namespace stillwell::detail::cli
