#include "state/keyed/lookup_tables.hpp"

#include <utility>

#include <fmt/format.h>

namespace stillwell::detail {

LookupTables::LookupTables(const Job& job, std::span<const std::uint32_t> tables) {
  for (std::size_t i = 0; i < job.stages.size(); ++i) {
    const Stage& stage = job.stages[i];
    if (stage.op.signature().emit_mode != EmitMode::Lookup) continue;
    all_.emplace(i, One{&stage, tables[i], key_space(job, stage).prefix, lookup_of(stage.op).rows});
  }
}

Value LookupTables::One::position() const {
  return Value::object({{"table", table},
                        {"fingerprint", fmt::format("{:016x}", lookup_of(stage->op).fingerprint)}});
}

void LookupTables::load(const Snapshot& snapshot, const Positions& positions) {
  for (auto& [index, entry] : all_) {
    One& one = entry;
    const auto stored = positions.all().find(one.position_name());
    one.is_new = stored == positions.all().end() || stored->second != one.position();
    one.stale.clear();
    const auto copy = std::make_shared<LookupRows>(one.stage->op.signature().outputs);
    one.rows = one.is_new ? lookup_of(one.stage->op).rows : copy;
    for (std::uint32_t shard = 0; is_stored_ && shard < kShards; ++shard) {
      snapshot.scan({one.table, shard}, [&](std::string_view key, std::string_view bytes) {
        const std::string_view bare = key.substr(std::min(key.size(), one.prefix.size()));
        if (!one.is_new) {
          copy->add(bare, bytes);
        } else if (one.rows->find(bare) == 0) {
          one.stale.emplace_back(key);
        }
      });
    }
  }
}

void LookupTables::take_changes(std::vector<Changes>& changes, Positions& positions) {
  for (auto& [index, one] : all_) {
    if (!std::exchange(one.is_new, false) || !is_stored_) continue;
    std::map<Bucket, Changes> buckets;
    const auto bucket_of = [&, table = one.table](std::string_view key) -> Changes& {
      const Bucket bucket = entry_key(table, key).bucket;
      return buckets.try_emplace(bucket, bucket).first->second;
    };
    for (const std::string& key : std::exchange(one.stale, {})) bucket_of(key).erase(key);
    for (std::uint32_t row = 1; row <= one.rows->size(); ++row) {
      const std::string key = one.prefix + one.rows->key(row);
      bucket_of(key).put(key, one.rows->bytes(row));
    }
    for (auto& [bucket, changed] : buckets) changes.push_back(std::move(changed));
    positions.set(one.position_name(), one.position());
  }
}

}  // namespace stillwell::detail
