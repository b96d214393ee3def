#pragma once

#include <memory>

#include "io/kafka/address.hpp"
#include "stillwell/io/connector.hpp"
#include "stillwell/io/kafka.hpp"

namespace stillwell::detail::kafka {

struct Membership;

/// The connector for `kafka://` URLs.
std::shared_ptr<const Connector> connector();

/// `member` is null outside a group, and must outlive the source.
std::unique_ptr<Source> make_source(Address address, const SourceOptions& options,
                                    const Membership* member = nullptr);
std::unique_ptr<Sink> make_sink(Address address, const SinkOptions& options);

/// Throws the `UsageError` that `run_group` would throw before it contacts any server.
void check_group(const Job& job, const Group& group, const FileRunOptions& options);

}  // namespace stillwell::detail::kafka
