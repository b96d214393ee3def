#include "report.hpp"

#include <cstdio>

#include <unistd.h>

#include <fmt/format.h>

namespace stillwell::cli {
namespace {

constexpr const char* kWipeLine = "\r\x1b[K";

std::string grouped(std::uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string rate(const Stats& stats) {
  return grouped(static_cast<std::uint64_t>(stats.rows_per_second())) + " rows/s";
}

}  // namespace

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

ProgressLine::ProgressLine(bool wanted) : enabled_(wanted && isatty(STDERR_FILENO) == 1) {}

ProgressLine::~ProgressLine() {
  if (shown_at_ > 0) (void)std::fputs(kWipeLine, stderr);
}

void ProgressLine::show(const Stats& stats) {
  constexpr double kSecondsBetween = 0.2;
  if (!enabled_ || stats.seconds < shown_at_ + kSecondsBetween) return;
  shown_at_ = stats.seconds;
  const double fraction = stats.source.fraction;
  fmt::print(stderr, "{}{}{}, {}, {}", kWipeLine,
             is_missing(fraction) ? "" : fmt::format("{:.0f}%: ", 100 * fraction),
             counted(stats.rows_in, "row"), counted(stats.keys, "key"), rate(stats));
}

void print_summary(const Stats& stats) {
  if (stats.source.resumed_at_line > 0) {
    fmt::print(stderr, "resumed at line {}, after {}\n",
               grouped(static_cast<std::uint64_t>(stats.source.resumed_at_line)),
               counted(stats.rows_before, "committed row"));
  } else if (stats.rows_before > 0) {
    fmt::print(stderr, "new input, after {}\n", counted(stats.rows_before, "committed row"));
  }
  fmt::print(stderr, "{} in, {} out, {} rejected; {}; {:.2f} s, {}{}\n",
             counted(stats.rows_in, "row"), grouped(stats.rows_out), grouped(stats.rows_rejected),
             counted(stats.keys, "key"), stats.seconds, rate(stats),
             stats.commits > 0 ? "; " + counted(stats.commits, "commit") : "");
}

void print_warnings(const Stats& stats) {
  if (stats.rows_stepped_back > 0) {
    fmt::print(stderr, "warning: {} stepped back in time, which counted as no time passed\n",
               counted(stats.rows_stepped_back, "row"));
  }
  for (const std::string& warning : stats.source.warnings) {
    fmt::print(stderr, "warning: {}\n", warning);
  }
}

}  // namespace stillwell::cli
