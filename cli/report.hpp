#pragma once

#include <string>

#include "stillwell/state/pipeline.hpp"

namespace stillwell::detail::cli {

/// A progress line on standard error, if that is a terminal. The destructor erases the line.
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

/// `is_drained` means that the run ended with a drain, so that nothing waits for more input.
void print_summary(const Stats& stats, const Job& job, bool is_drained);
void print_rescaled(const Rescaled& change, bool is_automatic);
void print_listening(const std::string& url);
void print_warnings(const std::vector<std::string>& warnings);

}  // namespace stillwell::detail::cli
