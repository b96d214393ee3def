#include "stillwell/io/server.hpp"

#include <csignal>

#include <unistd.h>

#include <httplib.h>

#include "io/http/access.hpp"
#include "io/http/listener.hpp"
#include "io/http/routes.hpp"
#include "io/logging/secrets.hpp"
#include "state/format/escapes.hpp"

namespace stillwell {
namespace {

using detail::http::HttpError;
using detail::http::HttpResponse;

/// An in-memory stream that supplies a complete request and collects the response.
class Exchange final : public httplib::Stream {
 public:
  explicit Exchange(std::string_view request) : request_(request) {}

  [[nodiscard]] bool is_readable() const override { return true; }
  [[nodiscard]] bool is_writable() const override { return true; }
  ssize_t read(char* bytes, std::size_t size) override {
    const std::size_t count = request_.copy(bytes, size);
    request_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* bytes, std::size_t size) override {
    response.append(bytes, size);
    return static_cast<ssize_t>(size);
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  [[nodiscard]] socket_t socket() const override { return INVALID_SOCKET; }

  std::string response;

 private:
  std::string_view request_;
};

HttpResponse failure(int status, std::string_view message) {
  return {
      .body = Value::object({{"error", detail::json::readable(detail::redact(message))}}).json(),
      .status = status};
}

/// Escapes each `?` inside the query string, since cpp-httplib rejects an unescaped one.
std::string with_one_query(std::string_view head) {
  const std::string_view line = head.substr(0, head.find('\n'));
  const std::size_t first = line.find('?');
  std::string escaped;
  for (std::size_t i = 0; i < line.size(); ++i) {
    escaped += i > first && line[i] == '?' ? "%3F" : line.substr(i, 1);
  }
  return escaped.append(head.substr(line.size()));
}

/// Saves the host program's SIGPIPE handler, which cpp-httplib's server constructor overwrites.
struct PipeSignal {
  PipeSignal() { ::sigaction(SIGPIPE, nullptr, &before); }
  void restore() const { ::sigaction(SIGPIPE, &before, nullptr); }

  struct sigaction before{};
};

}  // namespace

/// Parses requests and formats responses.
// NOLINTNEXTLINE(misc-use-internal-linkage): GCC refuses that for a member of `Server::Parts`.
class HttpProtocol final : httplib::Server {
 public:
  HttpProtocol(const detail::http::Access& access, detail::http::Routes& routes,
               const PipeSignal& signal = {})
      : access_(&access), routes_(&routes) {
    signal.restore();
    set_default_headers({{"Cache-Control", "no-store"},
                         {"Content-Security-Policy",
                          "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"},
                         {"Cross-Origin-Resource-Policy", "same-origin"},
                         {"Referrer-Policy", "no-referrer"},
                         {"X-Content-Type-Options", "nosniff"}});
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      fill(response, answer(request));
      return HandlerResponse::Handled;
    });
    set_error_handler([](const httplib::Request& /*request*/, httplib::Response& response) {
      if (!response.body.empty()) return;
      fill(response, failure(response.status, "the request is too long, or is not HTTP"));
    });
  }

  std::string respond(std::string_view head) {
    if (head.empty()) {
      return "HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Length: 0\r\nConnection: "
             "close\r\n\r\n";
    }
    const std::string request = with_one_query(head);
    Exchange exchange{request};
    // Ranges and compression would let a small request cause a lot of work.
    process(*this, exchange, [](httplib::Request& parsed) {
      parsed.ranges.clear();
      parsed.headers.erase("Accept-Encoding");
    });
    return std::move(exchange.response);
  }

 private:
  /// Later versions of cpp-httplib also take the two ends' addresses.
  static void process(auto& self, Exchange& exchange, void (*adjust)(httplib::Request&)) {
    constexpr bool kCloses = true;
    bool closed = false;
    if constexpr (requires { self.process_request(exchange, kCloses, closed, adjust); }) {
      self.process_request(exchange, kCloses, closed, adjust);
    } else {
      self.process_request(exchange, "", 0, "", 0, kCloses, closed, adjust);
    }
  }

  static void fill(httplib::Response& response, const HttpResponse& answer) {
    response.status = answer.status;
    response.set_content(answer.body, answer.type);
    if (answer.status == 401) response.set_header("WWW-Authenticate", R"(Basic realm="Stillwell")");
    if (answer.status == 405) response.set_header("Allow", "GET, HEAD");
  }

  [[nodiscard]] HttpResponse answer(const httplib::Request& request) const try {
    access_->check(request.get_header_value("Host"), request.get_header_value("Authorization"));
    if (request.method != "GET" && request.method != "HEAD") {
      throw HttpError(405, "this server only reads. `stillwell state sql` edits a store");
    }
    return routes_->answer(request.path, detail::http::Query{request.target});
  } catch (const HttpError& refusal) {
    return failure(refusal.status(), refusal.what());
  } catch (const UsageError& error) {
    return failure(400, error.what());
  } catch (const std::exception& error) {
    return failure(500, error.what());
  }

  const detail::http::Access* access_;
  detail::http::Routes* routes_;
};

class Server::Parts {
 public:
  Parts(std::shared_ptr<detail::http::Subject> subject, const ServerOptions& options)
      : access_(options),
        routes_(std::move(subject)),
        protocol_(access_, routes_),
        listener_(
            access_.address(), [this](std::string_view head) { return protocol_.respond(head); },
            [this] { routes_.release_idle(); }),
        url_("http://" + detail::http::describe(listener_.address())) {}

  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] bool is_inherited() const { return process_ != ::getpid(); }

 private:
  pid_t process_ = ::getpid();
  detail::http::Access access_;
  detail::http::Routes routes_;
  HttpProtocol protocol_;
  detail::http::Listener listener_;
  std::string url_;
};

Server::Server(const Pipeline& pipeline, const ServerOptions& options)
    : parts_(std::make_unique<Parts>(detail::http::subject_of(pipeline), options)) {}

Server::Server(const std::string& location, const ServerOptions& options,
               const Catalogue* catalogue)
    : parts_(std::make_unique<Parts>(detail::http::subject_of(location, catalogue), options)) {}

Server::Server(const std::string& location, const ServerOptions& options,
               const Catalogue* catalogue, std::function<Stats()> member)
    : parts_(std::make_unique<Parts>(
          detail::http::subject_of(location, catalogue, std::move(member)), options)) {}

Server::Server(std::shared_ptr<detail::http::Subject> subject, const ServerOptions& options)
    : parts_(std::make_unique<Parts>(std::move(subject), options)) {}

Server::Server(Server&& other) noexcept = default;

Server& Server::operator=(Server&& other) noexcept {
  Server taken{std::move(other)};
  parts_.swap(taken.parts_);
  return *this;
}

// A forked child has none of the threads and shares the socket, so it leaks the server.
Server::~Server() {
  if (parts_ && parts_->is_inherited()) {
    [[maybe_unused]] const Parts* const abandoned = parts_.release();
  }
}

const std::string& Server::url() const { return parts_->url(); }

}  // namespace stillwell
