#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/os/connection_status.hpp"
#include "io/messages/decoder.hpp"
#include "io/messages/filter_positions.hpp"
#include "io/messages/url.hpp"

namespace stillwell::detail {

/// The columns that a URL adds to those of its messages' fields. Each name may be empty.
struct MessageColumns {
  /// `channel_name` is the setting for the column of a message's topic or subject.
  MessageColumns(UrlSettings& settings, const std::string& channel_name, bool channel_by_default);

  MessageDecoder::Attribute channel;
  std::string time;
  /// For messages that are a bare value, not a JSON object.
  std::string value;
};

/// A source of JSON messages from one server. While the server is away it returns empty batches, so
/// the run goes on committing and can be stopped.
class MessageSource : public Source {
 public:
  [[nodiscard]] std::string name() const final { return origin_.name; }
  [[nodiscard]] std::string_view syntax() const final { return "jsonl"; }
  [[nodiscard]] bool follows() const final { return follow_; }

  /// Notes another input of the job, whose position is therefore not a predecessor's.
  void add_sibling(const MessageSource& other) { place_.add_sibling(other.place_); }
  /// Whether this input has the position of that name, or may continue from it.
  [[nodiscard]] virtual bool takes_inbox(const std::string& /*name*/,
                                         const Positions::Map& /*positions*/) const {
    return false;
  }

  /// For a merge, these may come before `open`. `subscribe` connects, and returns false if
  /// the run was stopped first. `poll_columns` waits briefly, and returns whether `open` can find
  /// the columns without waiting for a message. If it cannot, it takes those given to `expect`.
  bool subscribe(const Positions& positions, const ReadContext& context);
  bool poll_columns();
  [[nodiscard]] bool has_own_columns() const { return basis_ >= Basis::Sampled; }
  void expect(std::vector<std::string> columns) { expected_ = std::move(columns); }

  std::vector<std::string> open(const Positions& positions, const SourceContext& given) final;
  const Rows* read() final;
  void mark(std::size_t rows, Positions& positions) final;
  [[nodiscard]] bool withholds_rows() const override { return !is_connected_; }
  [[nodiscard]] SourceProgress progress() const override;
  void close() noexcept final;

 protected:
  MessageSource(std::string name, FilterPositions place, MessageColumns columns, bool follow,
                Duration patience);

  [[nodiscard]] const FilterPositions& place() const { return place_; }
  /// Takes up the columns of the predecessor, if there is one, and returns its filter. The next
  /// mark retires its position.
  std::optional<std::string> find_predecessor(const Positions::Map& positions,
                                              const FilterPositions::Overlaps& overlaps);
  void warn(std::string warning) { warnings_.push_back(std::move(warning)); }

  void add(std::string_view payload, std::int64_t number, std::string_view channel, Time time);
  [[nodiscard]] std::size_t room() const {
    return decoder_.is_full() ? 0 : MessageDecoder::kMaxRows - decoder_.size();
  }
  [[nodiscard]] const ConnectionStatus& status() const { return *status_; }

 private:
  /// Where the columns come from, from the weakest source to the strongest. Borrowed ones are from
  /// a merge's other inputs. They are stored only to keep their order, and a sample adds to them.
  enum class Basis : std::uint8_t { None, Borrowed, Sampled, Stored };

  /// Takes up the committed position.
  virtual void restore(const Positions::Map& positions, const ReadContext& context) = 0;
  /// `connect` and `fetch` throw `Unavailable` if the server is away. They are then followed by
  /// `disconnect`, and later by `connect`.
  virtual void connect() = 0;
  virtual void disconnect() noexcept = 0;
  /// Called once after the first `connect`.
  virtual void connected(const ReadContext& /*context*/) {}
  /// Called before each batch. The rows of the last one have all been processed.
  virtual void begin_batch() = 0;
  /// Calls `add` for at most `room()` further messages, and waits only briefly if there are none.
  virtual void fetch() = 0;
  /// Whether a source that does not follow has fetched its last message.
  [[nodiscard]] virtual bool has_ended() const = 0;
  virtual void mark_position(std::size_t rows, Positions& positions) = 0;
  /// Whether another input may yet continue from the predecessor, which must then stay.
  [[nodiscard]] virtual bool may_share_predecessor(const Positions::Map& /*positions*/) const {
    return false;
  }

  void restore_columns(const Value& stored);
  void fetch_batch();
  void attempt(const std::function<void()>& step);
  std::string_view as_object(std::string_view value);

  Origin origin_;
  FilterPositions place_;
  std::optional<std::string> predecessor_;
  std::vector<std::string> warnings_;
  MessageColumns added_;
  bool follow_;
  Duration patience_;
  std::unique_ptr<ConnectionStatus> status_;
  std::unique_ptr<Backoff> backoff_;
  bool is_connected_ = false;
  bool is_subscribed_ = false;

  MessageDecoder decoder_;
  std::vector<std::string> columns_;
  std::vector<std::string> expected_;
  Basis basis_ = Basis::None;
  /// Whether the decoder has a batch that `open` has read.
  bool is_prefetched_ = false;
  std::vector<std::optional<std::string_view>> attributes_;
  /// The channel of each message of the batch.
  std::vector<std::string_view> channels_;
  Arena channel_texts_;
  Buffer object_;
  std::uint64_t bytes_read_ = 0;
};

/// Makes the inputs of one job known to each other.
void introduce(std::span<Source* const> inputs);
/// Throws `UsageError` if the store has acknowledged messages that none of these inputs will
/// process.
void check_inboxes(std::span<Source* const> inputs, const Positions::Map& positions);

}  // namespace stillwell::detail
