// The position is the next stream sequence to read. The server keeps nothing for this reader, so
// there is nothing to acknowledge.

#include <algorithm>

#include <fmt/format.h>

#include "io/messages/encoder.hpp"
#include "io/messages/message_source.hpp"
#include "io/nats/client.hpp"
#include "io/nats/connector.hpp"

namespace stillwell::detail::nats {
namespace {

/// A place in a stream: just after the message with this sequence and time. The time tells a stream
/// from one that was made again. It is 0 if it is not known.
struct Place {
  std::uint64_t sequence = 0;
  std::int64_t time = 0;
};

class NatsSource final : public MessageSource {
  using Clock = std::chrono::steady_clock;

 public:
  NatsSource(const Address& address, MessageColumns columns, bool starts_at_end, bool follow)
      : MessageSource(address.url.name(), {"nats", address.url.path}, std::move(columns), follow,
                      address.patience),
        address_(address),
        starts_at_end_(starts_at_end) {}

  [[nodiscard]] std::string_view line_name() const override { return "sequence"; }

  [[nodiscard]] bool withholds_rows() const override {
    return MessageSource::withholds_rows() || (places_.empty() && !is_caught_up_ && !has_ended());
  }

  [[nodiscard]] SourceProgress progress() const override {
    SourceProgress progress = MessageSource::progress();
    if (follows() || !end_) return progress;
    const std::uint64_t done = std::min(batch_start_.sequence, *end_);
    progress.fraction =
        *end_ <= start_ ? 1
                        : static_cast<double>(done - start_) / static_cast<double>(*end_ - start_);
    return progress;
  }

 private:
  void restore(const Positions::Map& positions, const ReadContext& /*context*/) override {
    places_.clear();
    end_.reset();
    restore_from(positions, place().filter());
    is_new_ = !has_position_;
    stored_ = is_new_ ? positions : Positions::Map{};
  }

  void restore_from(const Positions::Map& positions, const std::string& subject) {
    stored_subject_ = subject;
    reached_ = {};
    const Value next = place().find(positions, subject);
    has_position_ = !next.is_null();
    if (has_position_) {
      reached_.sequence =
          static_cast<std::uint64_t>(std::max<std::int64_t>(next.as_integer(), 1) - 1);
    }
    const Value last = place().find(positions, subject, "last");
    if (last["sequence"] == Value{reached_.sequence}) reached_.time = last["time"].as_integer();
    batch_start_ = reached_;
  }

  /// A URL may name a whole stream, so only the server can say which inputs overlap.
  void continue_predecessor() {
    const auto earlier = find_predecessor(stored_, [&](const std::string& subject) {
      const Value last = place().find(stored_, subject, "last");
      return last["stream"] == Value{selection_.stream} &&
             kFilters.overlap(last["subject"].as_string(), selection_.subject);
    });
    if (earlier) restore_from(stored_, *earlier);
  }

  [[nodiscard]] bool may_share_predecessor(const Positions::Map& positions) const override {
    return !place().new_siblings(positions).empty();
  }

  void connect() override {
    client_ = std::make_unique<Client>(address_);
    const std::optional<Selection> selection = client_->select();
    // A server that has just restarted may not have loaded its streams yet.
    if (!selection && end_) throw Unavailable(client_->no_stream());
    if (!selection) throw UsageError(client_->no_stream());
    selection_ = *selection;
    const StreamInfo stream = client_->info(selection_.stream);
    check_retention(*stream);
    const jsStreamState& state = stream->State;
    if (!has_position_) continue_predecessor();
    if (!has_position_) {
      batch_start_ = reached_ = starts_at_end_
                                    ? Place{state.LastSeq, state.LastTime}
                                    : Place{std::max<std::uint64_t>(state.FirstSeq, 1) - 1};
      has_position_ = true;
    }
    check_identity(*stream);
    if (state.FirstSeq > reached_.sequence + 1) refuse_gap(reached_.sequence + 1, state.FirstSeq);

    const std::uint64_t newest = newest_selected();
    if (!end_) {
      start_ = reached_.sequence;
      end_ = newest;
    }
    is_caught_up_ = newest <= reached_.sequence;
    subscription_ = client_->read_from(selection_, reached_.sequence + 1);
    checked_at_ = heard_at_ = Clock::now();
  }

  void connected(const ReadContext& context) override {
    if (is_new_) context.commit_start(*this);
    stored_subject_ = place().filter();
    stored_.clear();
  }

  void disconnect() noexcept override {
    subscription_.reset();
    client_.reset();
  }

  void begin_batch() override {
    places_.clear();
    batch_start_ = reached_;
  }

  // The check for deleted messages is a request, so the messages after a jump in the sequence are
  // held back until the batch is complete.
  void fetch() override {
    constexpr std::int64_t kWaitMs = 25;
    constexpr std::size_t kBatchBytes = std::size_t{4} << 20;
    deliveries_.clear();
    std::uint64_t sequence = reached_.sequence;
    bool has_jump = false;
    for (std::size_t bytes = 0;
         deliveries_.size() < room() && bytes < kBatchBytes && (follows() || sequence < end_);) {
      Message message = client_->next(*subscription_, deliveries_.empty() ? kWaitMs : 0);
      if (!message) break;
      jsMsgMetaData* data = nullptr;
      client_->check(natsMsg_GetMetaData(&data, message.get()), "read");
      const Handle<jsMsgMetaData, jsMsgMetaData_Destroy> owned{data};
      if (data->Sequence.Stream <= sequence) continue;  // libnats has restarted the consumer.
      has_jump |= data->Sequence.Stream > sequence + 1;
      sequence = data->Sequence.Stream;
      bytes += payload_of(*message).size();
      pending_ = data->NumPending;
      deliveries_.push_back({std::move(message), {sequence, data->Timestamp}});
    }
    if (deliveries_.empty()) {
      if (places_.empty()) check_quiet_stream();
      return;
    }
    accept(has_jump ? client_->info(selection_.stream)->State.FirstSeq : 0);
  }

  /// A consumer that skips deleted messages goes on at the stream's first one.
  void accept(std::uint64_t first_in_stream) {
    for (const auto& [message, place] : deliveries_) {
      if (place.sequence > reached_.sequence + 1 && place.sequence <= first_in_stream) {
        if (places_.empty()) refuse_gap(reached_.sequence + 1, place.sequence);
        throw Unavailable(name() + ": messages were deleted");  // The next connection names them.
      }
      add(payload_of(*message), static_cast<std::int64_t>(place.sequence),
          natsMsg_GetSubject(message.get()), Time{Duration{place.time}});
      places_.push_back(reached_ = place);
    }
    is_caught_up_ = pending_ == 0;
    status().set_lag(pending_);
    checked_at_ = heard_at_ = Clock::now();
  }

  /// Notices a server or a consumer that has gone silently. It also moves the position past other
  /// subjects' messages, so that their deletion is not taken for a loss.
  void check_quiet_stream() {
    const auto now = Clock::now();
    if (now - checked_at_ < std::chrono::seconds{1}) return;
    checked_at_ = now;
    const StreamInfo stream = client_->info(selection_.stream);
    const jsStreamState& state = stream->State;
    if (state.LastSeq < reached_.sequence || stream->Created != created_) {
      throw Unavailable(name() + ": the stream has changed");
    }
    if (newest_selected() > reached_.sequence) {
      is_caught_up_ = false;
      if (now - heard_at_ < std::chrono::milliseconds{Client::kRequestMs}) return;
      throw Unavailable(name() + ": the server has stopped delivering messages");
    }
    if (!is_caught_up_ && state.FirstSeq > reached_.sequence + 1) {
      refuse_gap(reached_.sequence + 1, state.FirstSeq);
    }
    if (state.LastSeq > reached_.sequence)
      batch_start_ = reached_ = {state.LastSeq, state.LastTime};
    is_caught_up_ = true;
    heard_at_ = now;
    status().set_lag(0);
  }

  [[nodiscard]] bool has_ended() const override {
    return !follows() && end_ && reached_.sequence >= *end_;
  }

  void mark_position(std::size_t rows, Positions& positions) override {
    if (!has_position_) return;
    const Place& last = rows == 0 ? batch_start_ : places_[rows - 1];
    positions.set(place().name(), last.sequence + 1);
    positions.set(place().name("last"), Value::object({{"sequence", last.sequence},
                                                       {"time", last.time},
                                                       {"stream", selection_.stream},
                                                       {"subject", selection_.subject}}));
  }

  [[nodiscard]] std::uint64_t newest_selected() const {
    const Message last = client_->last_message(selection_);
    return last ? natsMsg_GetSequence(last.get()) : 0;
  }

  void check_retention(const jsStreamInfo& stream) const {
    if (stream.Config->Retention == js_LimitsPolicy) return;
    throw UsageError(fmt::format(
        "{}: the stream {} deletes messages by its consumers' interest or acknowledgements, so "
        "they cannot be read again after a crash. Read a stream with the retention `limits`, which "
        "may have this one as its source",
        name(), selection_.stream));
  }

  void check_identity(const jsStreamInfo& stream) {
    created_ = stream.Created;
    bool is_same = stream.State.LastSeq >= reached_.sequence;
    if (is_same && reached_.sequence > 0 && reached_.time > 0) {
      const Message last = client_->message_at(selection_.stream, reached_.sequence);
      is_same =
          last ? natsMsg_GetTime(last.get()) == reached_.time : stream.Created <= reached_.time;
    }
    if (is_same) return;
    throw InputError(fmt::format(
        "{}: sequence {} does not have the message that was read there, so the stream {} was "
        "deleted and made again.\n{}",
        name(), reached_.sequence, selection_.stream,
        how_to_resume(std::max<std::uint64_t>(stream.State.FirstSeq, 1))));
  }

  [[noreturn]] void refuse_gap(std::uint64_t wanted, std::uint64_t first) const {
    throw InputError(fmt::format("{}: sequences {} to {} were deleted before they were read.\n{}",
                                 name(), wanted, first - 1, how_to_resume(first)));
  }

  [[nodiscard]] std::string how_to_resume(std::uint64_t first) const {
    return fmt::format(
        "To resume from its first message, run this with `stillwell state sql`: UPDATE _offsets "
        "SET position = {} WHERE kind = 'nats' AND name = '{}'",
        first, stored_subject_);
  }

  struct Delivery {
    Message message;
    Place place;
  };

  Address address_;
  bool starts_at_end_;
  std::unique_ptr<Client> client_;
  Subscription subscription_;
  Selection selection_;
  std::int64_t created_ = 0;

  /// The store's positions, until a new input has looked for its predecessor.
  Positions::Map stored_;
  /// The subject under which the store has the position.
  std::string stored_subject_;
  /// Whether the store had no position, and whether there is one by now.
  bool is_new_ = false;
  bool has_position_ = false;
  /// The places before the batch, after each of its rows, and after everything that was fetched.
  Place batch_start_;
  std::vector<Place> places_;
  Place reached_;
  /// The sequences of the position and of the last selected message, at the first connection.
  std::uint64_t start_ = 0;
  std::optional<std::uint64_t> end_;

  std::vector<Delivery> deliveries_;
  std::uint64_t pending_ = 0;
  bool is_caught_up_ = false;
  Clock::time_point checked_at_;
  Clock::time_point heard_at_;
};

}  // namespace

std::unique_ptr<Source> make_source(const std::string& url, const SourceOptions& options) {
  Address address{url};
  check_message_options(address.url.name(), options);
  MessageColumns columns{address.settings, "subject", /*channel_by_default=*/false};
  const std::string start = address.settings.take("start").value_or("first");
  if (start != "first" && start != "new")
    address.settings.refuse("needs first or new for its start");
  address.settings.finish();
  return std::make_unique<NatsSource>(address, std::move(columns), start == "new", options.follow);
}

}  // namespace stillwell::detail::nats
