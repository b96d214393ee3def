// MQTT has no position to go back to. The broker keeps a message until it is acknowledged, which
// happens only once a commit has it: as a processed row, or else in the position's inbox. Messages
// can only be acknowledged all together, so none is read between a mark and its commit.

#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include "io/messages/encoder.hpp"
#include "io/messages/message_source.hpp"
#include "io/mqtt/client.hpp"
#include "io/mqtt/connector.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::mqtt {
namespace {

class MqttSource final : public MessageSource {
  using Clock = std::chrono::steady_clock;

 public:
  MqttSource(const Address& address, MessageColumns columns, bool follow)
      : MessageSource(address.url.name(), {"mqtt", address.url.path}, std::move(columns), follow,
                      address.patience),
        address_(address) {}

  [[nodiscard]] std::string_view line_name() const override { return "message"; }

  // Some brokers send as few as 10 messages before they wait for acknowledgements.
  [[nodiscard]] bool awaits_commit() const override {
    constexpr std::size_t kSmallestWindow = 10;
    return client_ && !is_marked_ && !has_more_ && client_->unacknowledged() >= kSmallestWindow;
  }

  void committed() override {
    if (!std::exchange(is_marked_, false) || !client_) return;
    client_->acknowledge();
    heard_at_ = Clock::now();
  }

  [[nodiscard]] SourceProgress progress() const override {
    SourceProgress progress = MessageSource::progress();
    progress.tombstones = empty_messages_;
    return progress;
  }

  [[nodiscard]] bool takes_inbox(const std::string& name,
                                 const Positions::Map& positions) const override {
    const auto has_name = [&](const std::string& filter) {
      return place().name_of(filter) == name;
    };
    return has_name(place().filter()) ||
           std::ranges::any_of(place().predecessors(positions, overlaps()), has_name);
  }

 private:
  [[nodiscard]] FilterPositions::Overlaps overlaps() const {
    return [this](const std::string& other) { return kFilters.overlap(other, place().filter()); };
  }

  /// A session has one connection, so only one input can continue it.
  void check_sole_successor(const std::string& earlier, const Positions::Map& positions) const {
    for (const std::string& sibling : place().new_siblings(positions)) {
      if (!kFilters.overlap(sibling, earlier)) continue;
      throw UsageError(
          fmt::format("{} and {} both overlap the earlier input {}, and only one can take over its "
                      "session. Run the job with one of them, which gets all that the session has "
                      "kept, and then add the other",
                      name(), quote(sibling), quote(earlier)));
    }
  }

  void restore(const Positions::Map& positions, const ReadContext& context) override {
    const std::optional<std::string> earlier = find_predecessor(positions, overlaps());
    if (earlier) check_sole_successor(*earlier, positions);
    const Value stored = place().find(positions, earlier.value_or(place().filter()));
    earlier_filters_ = stored["earlier_filters"].as_strings();
    if (earlier) earlier_filters_.push_back(*earlier);
    std::erase(earlier_filters_, place().filter());
    inbox_.clear();
    batch_size_ = 0;
    processed_ = 0;
    had_session_ = false;
    own_id_ = new_client_id();
    if (!stored.is_null()) {
      own_id_ = stored["client_id"].as_string();
      processed_ = stored["messages"].as_integer();
      had_session_ = stored["has_session"].as_bool();
      for (const Value& message : stored["inbox"].as_list()) {
        inbox_.push_back({message["topic"].as_string(), message["payload"].as_string(),
                          Time{Duration{message["time"].as_integer()}}});
      }
    }
    // A dry run must take neither a running job's session nor a share of its messages.
    session_ = {address_.client_id.empty() ? own_id_ : address_.client_id,
                context.durable && !context.is_dry_run, address_.url.path};
    if (session_.is_lasting) session_.earlier_filters = earlier_filters_;
    if (context.is_dry_run) session_.client_id = new_client_id();
    if (context.is_dry_run && session_.filter.starts_with("$share/")) session_.filter.clear();
    // The id is committed before the broker sees it, so that no session is left without an owner.
    // So is a new filter, so that a later run knows what to unsubscribe from.
    if ((stored.is_null() || earlier) && session_.is_lasting) context.commit_start(*this);
    is_marked_ = false;
    is_quiet_ = false;
  }

  void connect() override {
    client_ = std::make_unique<Client>(address_, session_);
    heard_at_ = Clock::now();
    is_marked_ = false;
    const bool is_lost = had_session_ && !client_->has_resumed_session();
    if (is_lost && (session_.is_lasting || has_connected_)) {
      warn(fmt::format(
          "{}: at {}, the broker had no session for this job, so any messages since the last "
          "connection are lost. {}",
          name(), format_time(std::chrono::floor<std::chrono::seconds>(wall_clock())),
          session_.is_lasting ? "Does the broker have persistence?" : "A session needs a store"));
    }
    had_session_ = has_connected_ = true;
  }

  // Messages that the client has not handed over yet are unacknowledged, and so will come again.
  void disconnect() noexcept override { client_.reset(); }

  void begin_batch() override {
    inbox_.erase(inbox_.begin(), inbox_.begin() + static_cast<std::ptrdiff_t>(batch_size_));
    processed_ += static_cast<std::int64_t>(std::exchange(batch_size_, 0));
  }

  void fetch() override {
    if (batch_size_ == inbox_.size()) receive();
    for (; batch_size_ < inbox_.size() && room() > 0; ++batch_size_) {
      const Received& message = inbox_[batch_size_];
      add(message.payload, processed_ + static_cast<std::int64_t>(batch_size_) + 1, message.topic,
          message.time);
    }
  }

  void receive() {
    constexpr int kWaitMs = 25;
    constexpr std::size_t kBatchBytes = std::size_t{4} << 20;
    constexpr std::chrono::seconds kQuietPeriod{1};
    if (is_marked_) {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
      return;
    }
    const std::deque<Received>& received = client_->received();
    std::size_t bytes = 0;
    has_more_ = client_->poll(received.empty() && client_->unacknowledged() == 0 ? kWaitMs : 1);
    while (has_more_ && received.size() < MessageDecoder::kMaxRows && bytes < kBatchBytes) {
      if (!received.empty()) bytes += received.back().payload.size();
      has_more_ = client_->poll(0);
    }
    if (!received.empty() || !client_->is_subscribed()) heard_at_ = Clock::now();
    take_received();
    // A broker that waits for acknowledgements is not out of messages.
    is_quiet_ = Clock::now() - heard_at_ >= kQuietPeriod && !awaits_commit();
  }

  void take_received() {
    for (Received& message : std::exchange(client_->received(), {})) {
      if (message.payload.empty()) {
        ++empty_messages_;  // It clears a topic's retained message.
      } else if (is_wanted(message.topic)) {
        inbox_.push_back(std::move(message));
      }
    }
  }

  /// A session whose `client_id` was given may still have the filter of an earlier job.
  [[nodiscard]] bool is_wanted(const std::string& topic) const {
    const auto matches = [&](const std::string& filter) { return kFilters.overlap(filter, topic); };
    return address_.client_id.empty() || session_.filter.starts_with('$') ||
           matches(place().filter()) || std::ranges::any_of(earlier_filters_, matches);
  }

  [[nodiscard]] bool has_ended() const override {
    return is_quiet_ && batch_size_ == inbox_.size();
  }

  void mark_position(std::size_t rows, Positions& positions) override {
    if (client_) take_received();
    Value::List unprocessed;
    for (std::size_t i = rows; i < inbox_.size(); ++i) {
      unprocessed.push_back(Value::object({{"topic", inbox_[i].topic},
                                           {"payload", inbox_[i].payload},
                                           {"time", inbox_[i].time.time_since_epoch().count()}}));
    }
    positions.set(place().name(),
                  Value::object({{"client_id", own_id_},
                                 {"has_session", had_session_},
                                 {"earlier_filters", Value::strings(earlier_filters_)},
                                 {"messages", processed_ + static_cast<std::int64_t>(rows)},
                                 {"inbox", std::move(unprocessed)}}));
    is_marked_ = client_ && client_->unacknowledged() > 0;
  }

  Address address_;
  /// The client id for a URL that gives none.
  std::string own_id_;
  /// The predecessors' filters. The session may still have them, or messages that they have
  /// matched.
  std::vector<std::string> earlier_filters_;
  Client::Session session_;
  std::unique_ptr<Client> client_;
  bool had_session_ = false;
  bool has_connected_ = false;

  /// The messages of the batch, and then any that are not in a batch yet.
  std::deque<Received> inbox_;
  std::size_t batch_size_ = 0;
  /// The number of messages before the inbox, over the store's life.
  std::int64_t processed_ = 0;
  /// Whether a commit is under way that has every unacknowledged message.
  bool is_marked_ = false;
  bool has_more_ = false;
  bool is_quiet_ = false;
  Clock::time_point heard_at_;
  std::uint64_t empty_messages_ = 0;
};

}  // namespace

std::unique_ptr<Source> make_source(const std::string& url, const SourceOptions& options) {
  Address address{url};
  check_message_options(address.url.name(), options);
  MessageColumns columns{address.settings, "topic", /*channel_by_default=*/true};
  address.settings.finish();
  return std::make_unique<MqttSource>(address, std::move(columns), options.follow);
}

}  // namespace stillwell::detail::mqtt
