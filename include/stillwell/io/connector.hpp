#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/io/files.hpp"

namespace stillwell {

/// One input or output of a run.
struct Endpoint {
  /// `input`, `output` or `rejects`. `Connector::check_distinct` also sees `lookup table`.
  std::string role;
  /// A path or a URL. It is empty for a source or a sink that the caller made.
  std::string location;
};

/// Everything that a run reads and writes, with the inputs first. It is empty for a source or a
/// sink that is made outside a run. A sink is not shown the run's other outputs, so the names that
/// it derives stay the same when outputs are added or removed.
struct RunEndpoints {
  std::vector<Endpoint> all{};
  /// The format of the first output, if it is known.
  std::optional<Format> output_format{};
};

/// Makes the sources and sinks for one URL scheme. Several threads may use a connector at once.
/// A URL may hold a password, so messages must not repeat it.
class Connector {
 public:
  virtual ~Connector() = default;

  /// By default, each of these throws `UsageError`.
  [[nodiscard]] virtual std::unique_ptr<Source> source(const Endpoint& input,
                                                       const SourceOptions& options,
                                                       const RunEndpoints& run) const;
  [[nodiscard]] virtual std::unique_ptr<Sink> sink(const Endpoint& output,
                                                   const SinkOptions& options,
                                                   const RunEndpoints& run) const;

  /// The format of an output, if its location determines one.
  [[nodiscard]] virtual std::optional<Format> format(const std::string& /*location*/) const {
    return std::nullopt;
  }
  /// Throws `UsageError` if two endpoints of one run, both of this connector, would conflict. By
  /// default they do if their locations are equal.
  virtual void check_distinct(const Endpoint& a, const Endpoint& b) const;
};

/// Registers a connector for URLs that start with `scheme://`. Such URLs then work in
/// `file_source`, `file_sink`, `rejects_sink`, `run_files` and `run_command`. Throws `UsageError`
/// if the scheme already has a connector.
void register_connector(const std::string& scheme, std::shared_ptr<const Connector> connector);

}  // namespace stillwell
