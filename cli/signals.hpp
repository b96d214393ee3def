#pragma once

namespace stillwell::detail::cli {

/// From now on, SIGINT and SIGTERM ask the run to commit and stop. Until then they end it at once.
void catch_stop_signals();
/// The signal that asked the run to stop, or 0.
int stop_signal();

/// From now on, SIGHUP asks for a reload.
void catch_reload_signal();
/// Whether a reload has been asked for since the last call.
bool take_reload_request();

}  // namespace stillwell::detail::cli
