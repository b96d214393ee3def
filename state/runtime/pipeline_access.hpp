#pragma once

#include <memory>

#include "state/control/client.hpp"
#include "state/control/status_monitor.hpp"
#include "stillwell/state/pipeline.hpp"

// What SQL, the HTTP server and the command need of a pipeline, beyond its public interface.

namespace stillwell::detail {

/// Commits the pipeline, and then edits its store as `edit_store` does.
std::uint64_t edit_pipeline(Pipeline& pipeline, const Editor& editor);

struct RunCheck {
  /// If the source has no columns yet, the sinks may not have been opened.
  bool has_columns = false;
  std::vector<std::string> warnings{};
};

/// Opens a source, and a sink for each of the job's destinations, as a run would, but writes
/// nothing. `is_live` means that a job is running on the store, and so may yet publish any outbox.
RunCheck check_run(Pipeline& pipeline, Source& source, std::span<Sink* const> sinks,
                   const RunOptions& options, bool is_live);

/// Whether the store may have taken the pipeline's job in place of a different one.
bool has_changed_job(Pipeline& pipeline);

/// The positions of sources and sinks.
Positions positions_of(const Pipeline& pipeline);

/// Any thread may call this at any time.
std::shared_ptr<StatusMonitor> monitor_of(const Pipeline& pipeline);

/// The job with its stages as they run, and as the store describes them.
const Job& resolved_job(const Pipeline& pipeline);

}  // namespace stillwell::detail
