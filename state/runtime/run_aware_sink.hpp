#pragma once

#include "stillwell/state/sink.hpp"

namespace stillwell::detail {

/// The member of a sink's position that lists the files which may hold committed rows that are not
/// published yet. While one exists, a run needs a sink whose `outbox` is that position.
inline constexpr const char* kStagedFiles = "staged";

/// A built-in sink that needs to know more of its run than a `Layout` says.
class RunAwareSink : public Sink {
 public:
  /// Called before `open`, with `Source::follows`.
  virtual void set_follows(bool follows) = 0;
  /// Called before the last `mark` of a run that stops with an error.
  virtual void set_failed() = 0;
};

}  // namespace stillwell::detail
