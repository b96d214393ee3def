#include "io/webhook/http_client.hpp"

#include <algorithm>
#include <array>

#include <curl/curl.h>
#include <fmt/format.h>

#include "core/os/connection_status.hpp"

namespace stillwell::detail {
namespace {

/// A part of a URL, or empty if the URL is invalid or lacks that part.
std::string url_part(const std::string& url, CURLUPart which) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed{curl_url(), curl_url_cleanup};
  char* text = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), which, &text, 0) != CURLUE_OK) {
    return {};
  }
  const std::unique_ptr<char, decltype(&curl_free)> owned{text, curl_free};
  return text;
}

std::size_t keep_body(char* bytes, std::size_t /*one*/, std::size_t size, void* body) {
  constexpr std::size_t kLongest = std::size_t{16} << 20;
  auto& text = *static_cast<std::string*>(body);
  text.append(bytes, std::min(size, kLongest - text.size()));
  return size;
}

int check_stop(void* stop, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
               curl_off_t /*unused*/) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

bool is_misconfiguration(CURLcode code) {
  constexpr std::array kCodes{CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CERTPROBLEM,
                              CURLE_SSL_CACERT_BADFILE, CURLE_URL_MALFORMAT,
                              CURLE_UNSUPPORTED_PROTOCOL};
  return std::ranges::count(kCodes, code) > 0;
}

bool is_transient_status(long status) {
  return status == 408 || status == 425 || status == 429 || status >= 500;
}

CURL* new_handle() {
  // Older versions of libcurl need this call to be made by one thread.
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* const handle = initialised == CURLE_OK ? curl_easy_init() : nullptr;
  if (handle == nullptr) throw IoError("libcurl cannot be initialised", ENOMEM);
  return handle;
}

}  // namespace

HttpClient::HttpClient(Options options)
    : options_(std::move(options)), handle_(new_handle(), curl_easy_cleanup) {
  CURL* const curl = handle_.get();
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "stillwell");
  curl_easy_setopt(
      curl, CURLOPT_TIMEOUT_MS,
      std::max(1L, static_cast<long>(options_.timeout / std::chrono::milliseconds{1})));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_stop);
  const TlsFiles& tls = options_.tls;
  if (!tls.ca.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, tls.ca.c_str());
  if (!tls.cert.empty()) {
    curl_easy_setopt(curl, CURLOPT_SSLCERT, tls.cert.c_str());
    curl_easy_setopt(curl, CURLOPT_SSLKEY, tls.key.c_str());
  }
}

HttpClient::Response HttpClient::send(const Request& request, const std::stop_token& stop) {
  CURL* const curl = handle_.get();
  // Many servers never answer `Expect: 100-continue`, which libcurl adds to a large body.
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{
      curl_slist_append(nullptr, "Expect:"), curl_slist_free_all};
  for (const std::string& header : request.headers)
    curl_slist_append(headers.get(), header.c_str());
  Response response;
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop);
  if (request.body.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
  } else {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
  }

  // libcurl's detailed messages may quote the URL, so only the general one is used.
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    const std::string message = fmt::format(
        "{}: {}", options_.name,
        code == CURLE_ABORTED_BY_CALLBACK ? "it has not answered" : curl_easy_strerror(code));
    if (is_misconfiguration(code)) throw IoError(message, EPROTO);
    throw Unavailable(message);
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  if (!is_transient_status(response.status)) return response;
  constexpr curl_off_t kDay = 86'400;
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  throw Unavailable(fmt::format("{}: it answered with status {}", options_.name, response.status),
                    std::chrono::seconds{std::clamp<curl_off_t>(seconds, 0, kDay)});
}

std::string HttpClient::origin_of(const std::string& url) {
  const std::string scheme = url_part(url, CURLUPART_SCHEME);
  const std::string host = url_part(url, CURLUPART_HOST);
  const std::string port = url_part(url, CURLUPART_PORT);
  if (host.empty() || (scheme != "http" && scheme != "https")) return {};
  return fmt::format("{}://{}{}{}", scheme, host, port.empty() ? "" : ":", port);
}

std::string HttpClient::path_of(const std::string& url) { return url_part(url, CURLUPART_PATH); }

}  // namespace stillwell::detail
