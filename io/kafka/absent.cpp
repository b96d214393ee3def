// Stubs that replace the Kafka client in a build without librdkafka.

#include "io/kafka/connector.hpp"

namespace stillwell {
namespace {

[[noreturn]] void refuse_kafka() {
  throw UsageError("this build has no Kafka: it was made with STILLWELL_KAFKA off");
}

}  // namespace

std::unique_ptr<Source> detail::kafka::make_source(Address /*address*/,
                                                   const SourceOptions& /*options*/,
                                                   const Membership* /*member*/) {
  refuse_kafka();
}
std::unique_ptr<Sink> detail::kafka::make_sink(Address /*address*/,
                                               const SinkOptions& /*options*/) {
  refuse_kafka();
}
void detail::kafka::check_group(const Job& /*job*/, const Group& /*group*/,
                                const FileRunOptions& /*options*/) {
  refuse_kafka();
}
Stats run_group(const Job& /*job*/, const Group& /*group*/, const FileRunOptions& /*options*/) {
  refuse_kafka();
}

std::uint64_t repartition(const std::string& /*store*/, const std::string& /*partitioner*/,
                          const Catalogue* /*catalogue*/) {
  refuse_kafka();
}

}  // namespace stillwell
