#include "io/avro/registry.hpp"

#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/os/connection_status.hpp"
#include "io/avro/schema.hpp"
#include "io/webhook/http_client.hpp"
#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::avro {
namespace {

class HttpRegistry final : public Registry {
 public:
  HttpRegistry(RegistryAddress address, std::function<bool()> keep_waiting)
      : address_(std::move(address)),
        keep_waiting_(std::move(keep_waiting)),
        origin_(HttpClient::origin_of(address_.url)),
        name_("the schema registry " + origin_),
        client_({name_, std::chrono::seconds{10}, address_.tls}),
        status_("registry", origin_) {
    // After a stray / or ? in a password, the user's name would be taken for the host.
    const std::string path = HttpClient::path_of(address_.url);
    if (origin_.empty() || path.find('@') != std::string::npos ||
        address_.url.find_first_of("?#") != std::string::npos) {
      throw UsageError(
          "registry= needs a URL such as https://HOST:PORT. Give any credentials as registry.user= "
          "and registry.password=");
    }
    base_ = address_.user ? origin_ + path : address_.url;
    if (address_.user) {
      base_.insert(base_.find("//") + 2, fmt::format("{}:{}@", json::percent_encode(*address_.user),
                                                     json::percent_encode(address_.password)));
    }
    while (base_.ends_with('/')) base_.pop_back();
  }

  Value::List schema(std::uint32_t id) override {
    const std::string path = fmt::format("/schemas/ids/{}", static_cast<std::int32_t>(id));
    const std::string& subject = address_.subject;
    Answer answer = ask(path + "?subject=" + json::percent_encode(subject));
    // A key's schema, or one that is named for its record, has another subject in the same context.
    if (answer.is_absent() || answer.status == kForbidden) {
      const std::string context =
          subject.starts_with(":.") ? subject.substr(0, subject.find(':', 1) + 1) : "";
      answer = ask(context.empty() ? path : path + "?subject=" + json::percent_encode(context));
    }
    Value::List schemas;
    std::set<std::string> visited{path};
    collect(answer, schemas, visited);
    return schemas;
  }

  std::optional<std::uint32_t> latest() override {
    const Answer answer = ask(subject_path() + "/versions/latest");
    if (answer.is_absent() || answer.status == kForbidden) return std::nullopt;
    return id_in(answer);
  }

  void check(const Value& schema) override {
    const Answer answer =
        ask(fmt::format("/compatibility{}/versions/latest?verbose=true", subject_path()), schema);
    // An earlier version stays usable, even if it could not follow the latest.
    if (answer.body["is_compatible"] != Value{false} || find(schema)) return;
    refuse(fmt::format("{}", fmt::join(answer.body["messages"].as_strings(), " ")));
  }

  std::uint32_t add(const Value& schema) override {
    // A look-up needs no right to write.
    if (const std::optional<std::uint32_t> id = find(schema)) return *id;
    const Answer answer = ask(subject_path() + "/versions", schema);
    constexpr long kIncompatible = 409;
    constexpr long kInvalid = 422;
    if (answer.status == kIncompatible || answer.status == kInvalid) refuse(answer.message());
    return id_in(answer);
  }

 private:
  static constexpr long kUnauthorized = 401;
  static constexpr long kForbidden = 403;

  struct Answer {
    long status = 0;
    /// Null unless it is a JSON object.
    Value body{};

    /// A bare 404 comes from a wrong URL, and says nothing about the schema.
    [[nodiscard]] bool is_absent() const {
      constexpr std::int64_t kNoSubject = 40'401;
      constexpr std::int64_t kNoSchema = 40'403;
      const Value& code = body["error_code"];
      return code.is<std::int64_t>() && code.as_integer() >= kNoSubject &&
             code.as_integer() <= kNoSchema;
    }
    [[nodiscard]] std::string message() const {
      return body["message"].is<std::string>() ? body["message"].as_string() : "";
    }
  };

  [[nodiscard]] std::string subject_path() const {
    return "/subjects/" + json::percent_encode(address_.subject);
  }

  Answer ask(const std::string& path, const Value& schema = {}) {
    const std::string body =
        schema.is_null() ? "" : Value::object({{"schema", schema.json()}}).json();
    const HttpClient::Request request{
        base_ + path, {"Content-Type: application/vnd.schemaregistry.v1+json"}, body};
    HttpClient::Response response;
    std::stop_source stop;
    bool is_retry = false;
    retry({.patience = address_.patience, .stop = stop.get_token()}, status_, [&] {
      if (std::exchange(is_retry, true) && !keep_waiting_()) stop.request_stop();
      response = client_.send(request);
    });
    try {
      Value parsed = parse_json(response.body);
      return {response.status, parsed.is<Value::Object>() ? std::move(parsed) : Value{}};
    } catch (const InputError&) {
      return {response.status};
    }
  }

  [[noreturn]] void fail(const Answer& answer) const {
    const bool is_denied = answer.status == kUnauthorized || answer.status == kForbidden;
    const std::string message = answer.message();
    throw IoError(fmt::format("{} answered with status {}{}. {}", name_, answer.status,
                              message.empty() ? "" : ", " + quote(message),
                              is_denied ? "Check registry.user, registry.password and their rights"
                                        : "Is that the URL of a schema registry?"),
                  is_denied ? EACCES : EPROTO);
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    constexpr std::size_t kLongestReason = 600;
    throw UsageError(fmt::format(
        "{} refuses the output's schema for the subject {}: {}\nNo row with that schema was "
        "committed. Write to another topic, or change the subject's compatibility",
        name_, quote(address_.subject), Value{cut(reason, kLongestReason)}.json()));
  }

  [[nodiscard]] std::uint32_t id_in(const Answer& answer) const {
    if (!answer.body["id"].is<std::int64_t>()) fail(answer);
    return static_cast<std::uint32_t>(answer.body["id"].as_integer());
  }

  std::optional<std::uint32_t> find(const Value& schema) {
    const Answer answer = ask(subject_path(), schema);
    return answer.is_absent() ? std::nullopt : std::optional{id_in(answer)};
  }

  void collect(const Answer& answer, Value::List& schemas, std::set<std::string>& visited) {
    constexpr std::size_t kMostReferences = 1000;
    if (visited.size() > kMostReferences) throw InputError("it has too many references");
    if (answer.is_absent()) {
      throw InputError(fmt::format("{} does not have {}", name_,
                                   visited.size() == 1 ? "it" : "one of its references"));
    }
    if (!answer.body["schema"].is<std::string>()) fail(answer);
    if (const Value& type = answer.body["schemaType"]; !type.is_null() && type != Value{"AVRO"}) {
      throw InputError("its type is " + type.json());
    }
    const Value& references = answer.body["references"];
    for (const Value& it : references.is_null() ? Value::List{} : references.as_list()) {
      // A version that was soft-deleted still describes the messages that were written with it.
      const std::string path =
          fmt::format("/subjects/{}/versions/{}?deleted=true",
                      json::percent_encode(it["subject"].as_string()), it["version"].as_integer());
      if (visited.insert(path).second) collect(ask(path), schemas, visited);
    }
    schemas.push_back(parse_json(answer.body["schema"].as_string()));
  }

  RegistryAddress address_;
  std::function<bool()> keep_waiting_;
  std::string origin_;
  std::string name_;
  /// The URL with its credentials, and with no slash at its end.
  std::string base_;
  HttpClient client_;
  ConnectionStatus status_;
};

}  // namespace

std::unique_ptr<Registry> Registry::open(RegistryAddress address,
                                         std::function<bool()> keep_waiting) {
  return std::make_unique<HttpRegistry>(std::move(address), std::move(keep_waiting));
}

}  // namespace stillwell::detail::avro
