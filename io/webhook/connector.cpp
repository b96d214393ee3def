// Posts committed rows as JSON arrays. A request's idempotency key names its rows, so a request
// that is repeated, even by a later run, has the same key and the same body. The key also has a
// hash of the body, since a store that was restored from a backup may give a number to another row.

#include "io/webhook/connector.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "io/messages/encoder.hpp"
#include "io/messages/message_sink.hpp"
#include "io/webhook/http_client.hpp"
#include "state/format/layout.hpp"

namespace stillwell::detail {
namespace {

/// A URL's query belongs to the server, so the settings are in its fragment.
struct Webhook {
  explicit Webhook(const std::string& location) : url(location.substr(0, location.find('#'))) {
    constexpr std::int64_t kUsualRows = 1000;
    constexpr std::int64_t kMostRows = 1'000'000;
    UrlSettings settings{"webhook", "https://[USER:PASSWORD@]HOST[:PORT]/PATH#SETTING=VALUE&..."};
    const std::string origin = HttpClient::origin_of(url);
    if (origin.empty()) settings.refuse("is not well formed");
    settings.parse(std::string_view{location}.substr(std::min(location.size(), url.size() + 1)));
    // A path is often the webhook's secret.
    const std::uint64_t hash = hash_bytes(origin + HttpClient::path_of(url));
    const std::optional<std::string> given = settings.take("name");
    is_named = given.has_value();
    tag = given.value_or(fmt::format("{:08x}", hash >> 32));
    client.name = fmt::format("{} ({})", origin, tag);
    headers = settings.take_all("header");
    if (!std::ranges::all_of(headers, is_header)) settings.refuse("needs Name: value for a header");
    rows = settings.take_count("batch", kUsualRows, kMostRows);
    client.timeout = settings.take_duration("timeout", client.timeout);
    client.tls = TlsFiles{settings};
    patience = settings.take_patience();
    settings.finish();
  }

  static bool is_header(const std::string& header) {
    const std::size_t colon = header.find(':');
    const auto is_control = [](unsigned char c) { return std::iscntrl(c) != 0; };
    return colon != std::string::npos && colon > 0 && header.find(' ') > colon &&
           std::ranges::none_of(header, is_control);
  }

  std::string url;
  /// Tells this webhook from others, and reveals nothing of its URL.
  std::string tag;
  bool is_named = false;
  HttpClient::Options client;
  std::vector<std::string> headers;
  /// The most rows in one request.
  std::int64_t rows = 0;
  Duration patience{};
};

class WebhookSink final : public MessageSink {
  static constexpr std::size_t kBodyBytes = std::size_t{1} << 20;
  static constexpr const char* kNamed = "name=";

 public:
  WebhookSink(Webhook webhook, const std::string& role)
      : MessageSink(webhook.client.name, {webhook.patience, std::chrono::seconds{10}, kBodyBytes}),
        webhook_(std::move(webhook)),
        outbox_kind_(fmt::format("{}webhook/{}/", kOutboxPrefix, role)) {}
  WebhookSink(const WebhookSink&) = delete;
  WebhookSink& operator=(const WebhookSink&) = delete;
  ~WebhookSink() override { close(); }

  [[nodiscard]] std::string outbox() const override {
    return outbox_kind_ + (webhook_.is_named ? kNamed : "") + webhook_.tag;
  }
  /// Only a request shows whether a URL is right, so a wrong one must be easy to replace. A webhook
  /// with a name keeps its outbox whatever its URL, and so has no need of this.
  [[nodiscard]] bool takes_over(std::string_view other) const override {
    return !webhook_.is_named && other.starts_with(outbox_kind_) &&
           !other.starts_with(outbox_kind_ + kNamed);
  }

 private:
  void prepare(const Value& /*position*/) override {
    set_size_limit({4 * kMaxRowBytes, "the limit of a row"});
    client_ = std::make_unique<HttpClient>(webhook_.client);
    delivered_ = 0;
  }

  void disconnect() noexcept override { client_.reset(); }

  void publish(const std::stop_token& stop) override {
    ByteReader in{unsent()};
    for (std::int64_t i = 0; i < delivered_; ++i) (void)in.take_text();
    while (!in.done()) {
      std::string body;
      std::int64_t rows = 0;
      for (; !in.done() && rows < webhook_.rows && body.size() < kBodyBytes; ++rows) {
        body.append(rows == 0 ? "[" : ",").append(in.take_text());
      }
      post(body + ']', stored().rows_before + delivered_, rows, stop);
      delivered_ += rows;
      note_progress(delivered_);
    }
    delivered_ = 0;
  }

  void post(const std::string& body, std::int64_t rows_before, std::int64_t rows,
            const std::stop_token& stop) {
    constexpr long kConflict = 409;
    HttpClient::Request request{webhook_.url, webhook_.headers, body};
    request.headers.emplace_back("Content-Type: application/json");
    request.headers.push_back(fmt::format("Idempotency-Key: {}-{}-{}-{:08x}", stored().store,
                                          rows_before + 1, rows_before + rows,
                                          hash_bytes(body) >> 32));
    const HttpClient::Response response = client_->send(request, stop);
    if (response.is_ok()) return;
    // The answer is not shown, because it may repeat the URL or a header.
    const std::string message =
        fmt::format("{}: it answered with status {}", name(), response.status);
    // By convention, this status means that the first request with the key is still being handled.
    if (response.status == kConflict) throw Unavailable(message);
    throw IoError(message + (layout().durable ? ". Its rows are kept. Correct the URL or the "
                                                "receiver, and run the job again"
                                              : ""),
                  EPROTO);
  }

  Webhook webhook_;
  std::string outbox_kind_;

  // Owned by the publishing thread while it runs.
  std::unique_ptr<HttpClient> client_;
  /// The unsent batch's rows that the server has accepted.
  std::int64_t delivered_ = 0;
};

class WebhookConnector final : public Connector {
 public:
  [[nodiscard]] std::unique_ptr<Sink> sink(const Endpoint& output, const SinkOptions& options,
                                           const RunEndpoints& /*run*/) const override {
    Webhook webhook{output.location};
    check_message_options(webhook.client.name, options);
    return std::make_unique<WebhookSink>(std::move(webhook), output.role);
  }

  [[nodiscard]] std::optional<Format> format(const std::string& /*location*/) const override {
    return Format::Jsonl;
  }

  void check_distinct(const Endpoint& a, const Endpoint& b) const override {
    if (a.role != b.role || Webhook{a.location}.tag != Webhook{b.location}.tag) return;
    throw UsageError(
        "two outputs are webhooks with the same host and path. Give one of them a name, by adding "
        "#name=NAME to its URL");
  }
};

}  // namespace

std::shared_ptr<const Connector> webhook_connector() {
  return std::make_shared<WebhookConnector>();
}

}  // namespace stillwell::detail
