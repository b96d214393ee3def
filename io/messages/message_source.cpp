#include "io/messages/message_source.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "io/formats/columns.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

using Clash = MessageDecoder::Attribute::Clash;

std::vector<MessageDecoder::Attribute> attributes_for(const MessageColumns& columns) {
  std::vector<MessageDecoder::Attribute> all;
  if (!columns.channel.column.empty()) all.push_back(columns.channel);
  if (!columns.time.empty()) all.push_back({columns.time, "time", Clash::Refuse});
  return all;
}

}  // namespace

MessageColumns::MessageColumns(UrlSettings& settings, const std::string& channel_name,
                               bool channel_by_default)
    : channel{channel_by_default ? channel_name : "", channel_name, Clash::KeepField},
      time(settings.take("time").value_or("")),
      value(settings.take("value").value_or("")) {
  if (const auto given = settings.take(channel_name)) channel = {*given, channel_name};
  const bool has_twice = (!time.empty() && (time == value || time == channel.column)) ||
                         (!value.empty() && value == channel.column);
  if (has_twice) settings.refuse("names one column for two things");
}

MessageSource::MessageSource(std::string name, FilterPositions place, MessageColumns columns,
                             bool follow, Duration patience)
    : origin_{.name = std::move(name), .has_own_fields = true},
      place_(std::move(place)),
      added_(std::move(columns)),
      follow_(follow),
      patience_(patience),
      decoder_(origin_.name, attributes_for(added_)) {}

bool MessageSource::subscribe(const Positions& positions, const ReadContext& context) {
  constexpr std::chrono::seconds kDryRunPatience{1};
  constexpr std::chrono::milliseconds kLongestPause{250};
  close();
  status_ = std::make_unique<ConnectionStatus>("input", name());
  backoff_ = std::make_unique<Backoff>(
      Backoff::Limits{context.is_dry_run ? kDryRunPatience : patience_, kLongestPause}, *status_);
  decoder_.clear();
  channels_.clear();
  expected_.clear();
  predecessor_.reset();
  restore_columns(place_.find(positions.all(), place_.filter(), "columns"));
  decoder_.prepare(context, context.durable
                                ? MessageDecoder::how_to_forget_columns(place_.name("columns"))
                                : "");
  restore(positions.all(), context);
  for (attempt([] {}); !is_connected_; attempt([] {})) {
    if (!context.keep_waiting()) return false;
  }
  connected(context);
  return is_subscribed_ = true;
}

std::optional<std::string> MessageSource::find_predecessor(
    const Positions::Map& positions, const FilterPositions::Overlaps& overlaps) {
  predecessor_ = place_.predecessor(positions, overlaps, name());
  if (!predecessor_) return std::nullopt;
  const std::string& filter = *predecessor_;
  restore_columns(place_.find(positions, filter, "columns"));
  warn(fmt::format("{} continues from where the earlier input {} stopped", name(), quote(filter)));
  return predecessor_;
}

void MessageSource::restore_columns(const Value& stored) {
  const bool is_borrowed = stored.is<Value::Object>();
  columns_ = (is_borrowed ? stored["borrowed"] : stored).as_strings();
  basis_ = is_borrowed ? Basis::Borrowed : Basis::Stored;
  if (columns_.empty()) basis_ = Basis::None;
}

bool MessageSource::poll_columns() {
  const auto is_settled = [&] {
    if (!has_own_columns() && decoder_.has_sample()) basis_ = Basis::Sampled;
    return has_own_columns() || decoder_.has_enough() || (!follow_ && has_ended());
  };
  while (!is_settled()) {
    attempt([this] { fetch(); });
    if (follow_ || !is_connected_) break;
  }
  return is_settled();
}

std::vector<std::string> MessageSource::open(const Positions& positions,
                                             const SourceContext& given) {
  const auto context = ReadContext::of(given);
  if (!is_subscribed_ && !subscribe(positions, context)) return {};
  is_subscribed_ = false;
  while (!poll_columns() && (expected_.empty() || !follow_)) {
    if (!context.keep_waiting()) return {};
  }
  is_prefetched_ = decoder_.size() > 0;
  if (!has_own_columns() && !expected_.empty()) {
    (void)union_columns(columns_, expected_);
    basis_ = Basis::Borrowed;
  }
  // A few strays are left for the next run, since they would fix an output's columns.
  const bool leaves_strays = context.every_column && context.durable && !decoder_.has_enough();
  if (basis_ == Basis::None && (!is_prefetched_ || leaves_strays)) return {};
  return columns_ = decoder_.start(columns_, basis_ != Basis::Stored, context);
}

const Rows* MessageSource::read() {
  if (!std::exchange(is_prefetched_, false)) fetch_batch();
  if (decoder_.size() == 0 && !follow_ && has_ended()) return nullptr;
  Rows& rows = decoder_.decode();
  for (Problem& problem : rows.malformed) {
    problem.reason += fmt::format(" ({} {})", added_.channel.name, quote(channels_[problem.row]));
    if (parse_number(rows.raw[problem.row]) && !rows.raw[problem.row].empty()) {
      problem.reason += ". If messages are bare values, name their column with value= in the URL";
    }
  }
  rows.backlog = decoder_.is_full();
  return &rows;
}

void MessageSource::mark(std::size_t rows, Positions& positions) {
  mark_position(rows, positions);
  if (predecessor_ && !may_share_predecessor(positions.all()))
    place_.retire(*predecessor_, positions);
  if (basis_ == Basis::None || columns_.empty()) return;
  const Value names = Value::strings(columns_);
  positions.set(place_.name("columns"),
                has_own_columns() ? names : Value::object({{"borrowed", names}}));
}

SourceProgress MessageSource::progress() const {
  SourceProgress progress{
      .bytes_read = bytes_read_,
      .warnings = decoder_.warnings(
          ". If messages are bare values, name their column with value= in the URL")};
  progress.warnings.insert(progress.warnings.end(), warnings_.begin(), warnings_.end());
  return progress;
}

void MessageSource::close() noexcept {
  disconnect();
  is_connected_ = is_subscribed_ = false;
  backoff_.reset();
  status_.reset();
}

void MessageSource::add(std::string_view payload, std::int64_t number, std::string_view channel,
                        Time time) {
  bytes_read_ += payload.size();
  channels_.push_back(channel_texts_.keep(channel));
  attributes_.clear();
  if (!added_.channel.column.empty()) attributes_.emplace_back(channel);
  const std::string time_text = added_.time.empty() ? "" : format_time(time);
  if (!added_.time.empty()) attributes_.emplace_back(time_text);
  decoder_.add(
      {added_.value.empty() ? payload : as_object(payload), &origin_, number, {}, attributes_});
}

void MessageSource::fetch_batch() {
  begin_batch();
  decoder_.clear();
  channels_.clear();
  channel_texts_.clear();
  if (!follow_ && has_ended()) return;
  attempt([this] { fetch(); });
}

void MessageSource::attempt(const std::function<void()>& step) {
  try {
    if (!is_connected_) connect();
    is_connected_ = true;
    step();
    backoff_->succeed();
  } catch (const Unavailable& failure) {
    disconnect();
    is_connected_ = false;
    if (!backoff_->pause(failure)) throw;
  }
}

/// A value that spells a number becomes a JSON number, unless that would round it.
std::string_view MessageSource::as_object(std::string_view value) {
  value = trim(value.substr(0, value.find_last_not_of("\r\n") + 1));
  object_.clear();
  object_.append('{');
  append_json_string(object_, added_.value);
  object_.append(':');
  if (const double number = parse_decimal(value); !std::isnan(number)) {
    append_number(object_, number);
  } else {
    append_json_string(object_, value);
  }
  object_.append('}');
  return object_.view();
}

void introduce(std::span<Source* const> inputs) {
  for (Source* const input : inputs) {
    auto* const one = dynamic_cast<MessageSource*>(input);
    if (one == nullptr) continue;
    for (const Source* const other : inputs) {
      if (const auto* const sibling = dynamic_cast<const MessageSource*>(other))
        one->add_sibling(*sibling);
    }
  }
}

void check_inboxes(std::span<Source* const> inputs, const Positions::Map& positions) {
  constexpr std::string_view kKind = "mqtt:";
  introduce(inputs);
  for (const auto& [name, position] : positions) {
    if (!name.starts_with(kKind) || position["inbox"].is_null()) continue;
    const std::size_t count = position["inbox"].as_list().size();
    const auto takes_it = [&, &stored = name](const Source* input) {
      const auto* const messages = dynamic_cast<const MessageSource*>(input);
      return messages != nullptr && messages->takes_inbox(stored, positions);
    };
    if (count == 0 || std::ranges::any_of(inputs, takes_it)) continue;
    throw UsageError(fmt::format(
        "the store has {} from the MQTT input {} that the job has acknowledged and not processed, "
        "and this run does not read that filter. Run the job once with only that input, and "
        "without "
        "--follow. Or, to give the messages up, {}",
        counted(count, "message"), quote(name.substr(kKind.size())), how_to_delete(name)));
  }
}

}  // namespace stillwell::detail
