#include "io/messages/publishing_sink.hpp"

#include <random>
#include <utility>

#include <fmt/format.h>

#include "io/formats/typed_cells.hpp"
#include "state/format/layout.hpp"

namespace stillwell::detail {

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

bool PublishingSink::open(const Positions& positions, const Layout& layout) {
  close();
  layout_ = layout;
  status_ = std::make_unique<ConnectionStatus>(layout.is_rejects ? "rejects" : "output", name_);
  buffer_.clear();
  buffered_rows_ = 0;

  const auto found = positions.all().find(outbox());
  const bool is_known = found != positions.all().end() && !found->second["store"].is_null();
  const Value position = is_known ? found->second : Value{};
  const auto count = [&](const char* member) {
    return position[member].is_null() ? 0 : position[member].as_integer();
  };
  outbox_ = {is_known ? position["store"].as_string() : random_id(), count("batch"), count("rows"),
             count("rows_before")};
  if (const Value& cells = position[kOutboxCells]; !cells.is_null()) {
    outbox_.unsent = cells.as_string();
    outbox_.columns = position["columns"].as_strings();
  }
  status_->set_lag(outbox_.unsent ? static_cast<std::uint64_t>(outbox_.rows - outbox_.rows_before)
                                  : 0);
  prepare(position);
  inspect(positions);
  return !outbox_.unsent && !needs_start();
}

void PublishingSink::start() {
  committed();
  finish_publishing();
}

void PublishingSink::mark(Positions& positions, bool /*last*/) {
  finish_publishing();
  if (buffered_rows_ > 0) {
    ++outbox_.batch;
    outbox_.rows_before = std::exchange(outbox_.rows, outbox_.rows + buffered_rows_);
    outbox_.unsent = buffer_.view();
    if (takes_over(outbox())) outbox_.columns = column_names(layout_);
    status_->set_lag(static_cast<std::uint64_t>(std::exchange(buffered_rows_, 0)));
    buffer_.clear();
  }
  Value position = Value::object({{"batch", outbox_.batch},
                                  {"store", outbox_.store},
                                  {"rows", outbox_.rows},
                                  {"rows_before", outbox_.rows_before}});
  describe(position);
  if (outbox_.unsent) position.set(kOutboxCells, *outbox_.unsent);
  if (outbox_.unsent && !outbox_.columns.empty())
    position.set("columns", Value::strings(outbox_.columns));
  positions.set(outbox(), std::move(position));
}

void PublishingSink::committed() {
  if (!outbox_.unsent) return;
  launch([this](const std::stop_token& stop) {
    publish(stop);
    status_->set_lag(0);
  });
}

void PublishingSink::close() noexcept {
  stop_.request_stop();
  if (task_.valid()) std::exchange(task_, {}).wait();
  disconnect();
  status_.reset();
}

void PublishingSink::call_server(const std::function<void(const std::stop_token&)>& attempt) {
  launch(attempt);
  wait();
}

void PublishingSink::launch(std::function<void(const std::stop_token&)> attempt) {
  stop_ = {};
  backoff_ = std::make_unique<Backoff>(
      Backoff::Limits{limits_.patience, limits_.longest_pause, stop_.get_token()}, *status_);
  task_ = std::async(std::launch::async, [this, attempt = std::move(attempt)] {
    backoff_->retry([&] {
      active_at_ = std::chrono::steady_clock::now();
      try {
        attempt(stop_.get_token());
      } catch (...) {
        active_at_ = kIdle;
        throw;
      }
      active_at_ = kIdle;
    });
  });
}

void PublishingSink::note_progress(std::int64_t delivered_rows) {
  active_at_ = std::chrono::steady_clock::now();
  backoff_->succeed();
  status_->set_lag(static_cast<std::uint64_t>(outbox_.rows - outbox_.rows_before - delivered_rows));
}

// An attempt that hangs, as on a table's lock, counts as an outage. A run that is stopping still
// gives a passing failure the time to pass.
void PublishingSink::wait() {
  constexpr std::chrono::milliseconds kPollInterval{50};
  constexpr int kPollsOfGrace = 60;
  constexpr std::chrono::seconds kStalled{5};
  bool has_stalled = false;
  for (int polls = 0; task_.wait_for(kPollInterval) != std::future_status::ready;) {
    const Duration silent = std::chrono::steady_clock::now() - active_at_.load();
    if (silent > kStalled) {
      has_stalled = true;
      status_->set_down(name_ + ": it has not answered yet");
      if (silent - kStalled > limits_.patience) stop_.request_stop();
    }
    if (!layout_.keep_waiting() && ++polls > kPollsOfGrace) stop_.request_stop();
  }
  task_.get();
  if (has_stalled) status_->set_up();
}

void PublishingSink::finish_publishing() {
  if (!task_.valid()) return;
  try {
    wait();
  } catch (const Unavailable& error) {
    if (!layout_.durable) throw;
    throw Unavailable(
        fmt::format("{}. Nothing is lost: the next run sends the rows that wait", error.what()));
  }
  outbox_.unsent.reset();
}

}  // namespace stillwell::detail
