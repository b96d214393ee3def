#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/os/connection_status.hpp"
#include "stillwell/state/sink.hpp"

namespace stillwell::detail {

/// A sink for a server that cannot retract rows. Encoded rows are first committed, as a numbered
/// batch in an outbox, and are then published on a background thread. The next commit waits for
/// that thread, so a slow server slows the input, and at most two batches are in memory.
///
/// The destructor of a derived class must call `close`.
class PublishingSink : public Sink {
 public:
  [[nodiscard]] std::string name() const override { return name_; }
  /// The name, with any of the URL's settings that `Connector::check_distinct` compares.
  [[nodiscard]] virtual std::string location() const { return name_; }

  bool open(const Positions& positions, const Layout& layout) final;
  void start() override;
  [[nodiscard]] bool is_full() const final { return buffer_.size() >= limits_.outbox_bytes; }
  void mark(Positions& positions, bool last) override;
  void committed() final;
  void close() noexcept final;

 protected:
  struct Limits {
    /// How long to retry a server that is away.
    Duration patience;
    Duration longest_pause = std::chrono::milliseconds{500};
    /// A commit is requested once the buffered rows have this size.
    std::size_t outbox_bytes = std::size_t{8} << 20;
  };

  /// What is committed.
  struct Outbox {
    /// A random name, which is the same for all the batches that one store sends to one sink.
    std::string store;
    /// The number of the last batch, counting from 1.
    std::int64_t batch = 0;
    /// The rows of all batches, and those of all before the last.
    std::int64_t rows = 0;
    std::int64_t rows_before = 0;
    /// The encoded rows of the last batch, until they are known to be published.
    std::optional<std::string> unsent{};
    /// The columns of those rows, if another sink may take them over.
    std::vector<std::string> columns{};
  };

  PublishingSink(std::string name, Limits limits) : name_(std::move(name)), limits_(limits) {}

  /// Calls `attempt` on another thread until it does not throw `Unavailable`, and waits. The run
  /// stays responsive meanwhile, and a request to stop it ends the retries.
  void call_server(const std::function<void(const std::stop_token&)>& attempt);

  /// `publish` may call it when the server has taken part of the batch. The patience starts again.
  void note_progress(std::int64_t delivered_rows);

  /// Counts one more row, and returns the buffer to encode it in.
  Buffer& add_row() {
    ++buffered_rows_;
    return buffer_;
  }
  [[nodiscard]] const Outbox& stored() const { return outbox_; }
  [[nodiscard]] std::string_view unsent() const {
    return outbox_.unsent ? std::string_view{*outbox_.unsent} : std::string_view{};
  }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const ConnectionStatus& status() const { return *status_; }

 private:
  /// Checks the destination without changing it. `position` is null for a new outbox.
  virtual void prepare(const Value& position) = 0;
  /// Sends `unsent()`, and returns once the server has it. After `Unavailable`, and after a
  /// restart, it is called again for the same batch.
  virtual void publish(const std::stop_token& stop) = 0;
  /// Adds the sink's own members to its position. No batch is being published meanwhile.
  virtual void describe(Value& /*position*/) const {}
  /// Shows all the positions, after `prepare`.
  virtual void inspect(const Positions& /*positions*/) {}
  /// Whether `start` has work to do even with an empty outbox. It is asked after `prepare`.
  [[nodiscard]] virtual bool needs_start() const { return false; }
  virtual void disconnect() noexcept {}

  void launch(std::function<void(const std::stop_token&)> attempt);
  void wait();
  void finish_publishing();

  std::string name_;
  Limits limits_;
  Layout layout_;
  std::unique_ptr<ConnectionStatus> status_;
  Buffer buffer_;
  std::int64_t buffered_rows_ = 0;
  /// The background thread reads it, so it changes only while that thread is not running.
  Outbox outbox_;
  std::stop_source stop_;
  std::unique_ptr<Backoff> backoff_;
  /// When the running attempt began or last made progress, or `kIdle` between attempts.
  static constexpr auto kIdle = std::chrono::steady_clock::time_point::max();
  std::atomic<std::chrono::steady_clock::time_point> active_at_ = kIdle;
  std::future<void> task_;
};

/// 128 random bits, in hexadecimal.
std::string random_id();

}  // namespace stillwell::detail
