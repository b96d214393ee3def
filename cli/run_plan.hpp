#pragma once

#include "commands.hpp"
#include "stillwell/io/kafka.hpp"

namespace stillwell::detail::cli {

/// What a run does: its job file, overridden by its flags.
struct RunPlan {
  /// Reads the job file and its lookups' tables. Throws `UsageError` for an invalid job.
  RunPlan(const RunArguments& arguments, const Catalogue& catalogue);

  /// Whether an input can be read only once, as a pipe can.
  [[nodiscard]] bool reads_stream() const;
  /// Null if there are no rejects.
  [[nodiscard]] std::unique_ptr<Sink> rejects(bool overwrite = false) const;
  [[nodiscard]] ServerOptions server_options() const;
  [[nodiscard]] Group group() const;

  Job job;
  /// `input` is not empty.
  RunSettings settings;
  FileRunOptions options;
  /// The paths and URLs that rows go to. There is at least one.
  std::vector<std::string> outputs;
};

}  // namespace stillwell::detail::cli
