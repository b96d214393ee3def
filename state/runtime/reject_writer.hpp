#pragma once

#include <memory>
#include <string>

#include "state/stages/stage_runner.hpp"
#include "stillwell/state/sink.hpp"

namespace stillwell::detail {

/// Where a bad row came from.
struct RowLocation {
  std::string source;
  std::int64_t line = 0;
  /// The row as it was written.
  std::string row{};
  /// Empty if it is not known.
  std::string key{};
};

/// Writes bad rows to a pipeline's rejects, and counts them.
class RejectWriter {
 public:
  /// `sink` is null for a pipeline without rejects.
  RejectWriter(std::unique_ptr<Sink> sink, WorkingState& working, bool is_durable)
      : sink_(std::move(sink)), working_(&working), is_durable_(is_durable) {}

  [[nodiscard]] Sink* sink() const { return sink_.get(); }
  /// As `Sink::open`. True if there is no sink.
  [[nodiscard]] bool open(std::function<bool()> keep_waiting = Layout{}.keep_waiting) const;
  /// The sink must be attached to the committer.
  void write(const RowLocation& location, const Fault& fault);

  /// Whether the sink is known to have no uncommitted rows left over from a crash.
  bool is_recovered = false;

 private:
  std::unique_ptr<Sink> sink_;
  WorkingState* working_;
  bool is_durable_;
};

}  // namespace stillwell::detail
