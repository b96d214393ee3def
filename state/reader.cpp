#include "stillwell/state/reader.hpp"

#include <utility>

#include "state/layout.hpp"

namespace stillwell {
namespace {

/// The operator that wrote a stage's states, if the catalogue has that very one.
std::optional<AnyOperator> find_operator(const Catalogue* catalogue, const Value& stage) {
  if (catalogue == nullptr) return std::nullopt;
  try {
    AnyOperator op = catalogue->make(stage["operator"]);
    const Signature& signature = op.signature();
    if (signature.schema == stage["schema"] && signature.state_version == stage["state_version"]) {
      return op;
    }
    return std::nullopt;
  } catch (const UsageError&) {
    return std::nullopt;  // A user's own operator.
  }
}

Value show(const Catalogue* catalogue, const Value& stage, std::string_view bytes) {
  const std::optional<AnyOperator> op = find_operator(catalogue, stage);
  return op ? op->load_one(bytes)->show(0) : decode_state(stage["schema"], bytes);
}

}  // namespace

StateReader::StateReader(std::unique_ptr<Snapshot> snapshot, const Catalogue* catalogue)
    : snapshot_(std::move(snapshot)),
      catalogue_(catalogue),
      job_(detail::read_meta(*snapshot_, detail::kJobEntry)) {
  if (job_.is_null()) throw StoreError("the store is empty: no job has committed to it");
}

Value StateReader::info() const {
  Value info = Value::object({{"commit", snapshot_->commit()}});
  for (const Value& part : {detail::read_meta(*snapshot_, detail::kProgressEntry), job_}) {
    for (const auto& [name, value] : part.as_object()) info.set(name, value);
  }
  if (const Value owned = detail::read_meta(*snapshot_, detail::kOwnedEntry); !owned.is_null()) {
    info.set("owned", owned);
  }
  Value positions = Value::object({});
  for (const auto& [name, position] : detail::read_values(*snapshot_, detail::kPositionsBucket)) {
    positions.set(
        name, name.starts_with("outbox:") ? position.without({detail::kOutboxCells}) : position);
  }
  info.set("positions", positions);
  return info;
}

Value StateReader::get(std::span<const std::string> key) const {
  const std::string encoded = detail::encode_key(job_["key"].as_strings(), key);
  const std::uint32_t shard =
      detail::shard_of(encoded, static_cast<std::uint32_t>(job_["shards"].as_integer()));
  Value states;
  for (const Member& stage : job_["stages"].as_object()) {
    const Bucket bucket{static_cast<std::uint32_t>(stage.value["table"].as_integer()), shard};
    const Lookup wanted{bucket, encoded};
    snapshot_->get({&wanted, 1}, [&](std::size_t, std::string_view bytes) {
      states.set(stage.name, show(catalogue_, stage.value, bytes));
    });
  }
  return states;
}

}  // namespace stillwell
