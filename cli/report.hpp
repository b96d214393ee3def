#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "stillwell/state/pipeline.hpp"

namespace stillwell::cli {

/// One line of progress on standard error, if that is a terminal. It is wiped at the end.
class ProgressLine {
 public:
  explicit ProgressLine(bool wanted);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void show(const Stats& stats);

 private:
  bool enabled_;
  double shown_at_ = 0;
};

/// For a run that may never end: prints each warning of its source once it has stood for a second.
class LastingWarnings {
 public:
  void show(const Stats& stats);

 private:
  /// When each was first seen. Once it is printed, that is infinity.
  std::map<std::string, double> since_;
};

void print_summary(const Stats& stats);
void print_rescaled(const Rescaled& change, bool is_automatic);
void print_warnings(const Stats& stats);

}  // namespace stillwell::cli
