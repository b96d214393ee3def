#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "io/messages/filters.hpp"
#include "io/messages/url.hpp"
#include "stillwell/io/connector.hpp"

namespace stillwell::detail {

/// How a broker's URLs name channels, which are its topics or subjects.
struct Broker {
  /// The word for a channel.
  std::string_view channel;
  FilterSyntax filters;

  ServerUrl (*parse)(const std::string& url);
  std::unique_ptr<Source> (*make_source)(const std::string& url, const SourceOptions& options);
  std::unique_ptr<Sink> (*make_sink)(const Endpoint& output, const SinkOptions& options);
  /// Unless null, throws `UsageError` for two endpoints that conflict other than by their channels.
  void (*check_distinct)(const Endpoint& a, const Endpoint& b) = nullptr;
};

/// A connector that refuses a run which would read its own messages, or read a message twice.
std::shared_ptr<const Connector> broker_connector(const Broker& broker);

}  // namespace stillwell::detail
