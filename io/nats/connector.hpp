#pragma once

#include <memory>
#include <string>

#include "io/messages/filters.hpp"
#include "stillwell/io/connector.hpp"

namespace stillwell::detail::nats {

inline constexpr FilterSyntax kFilters{'.', "*", ">"};

/// The connector for `nats://` URLs.
std::shared_ptr<const Connector> connector();

std::unique_ptr<Source> make_source(const std::string& url, const SourceOptions& options);
std::unique_ptr<Sink> make_sink(const Endpoint& output, const SinkOptions& options);

}  // namespace stillwell::detail::nats
