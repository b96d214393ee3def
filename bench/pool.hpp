#pragma once

#include <random>
#include <span>
#include <string>
#include <vector>

#include "stillwell/state/pipeline.hpp"

// Random rows in memory, with the columns `key` and `x`, for a pipeline to run over.

namespace stillwell::bench {

inline constexpr std::size_t kPoolRows = std::size_t{1} << 24;
inline constexpr std::size_t kBatchRows = 2048;

struct Pool {
  explicit Pool(std::int64_t key_count) : keys(kPoolRows), values(kPoolRows) {
    std::mt19937_64 random{1};
    for (auto& key : keys) key = static_cast<std::int64_t>(random() >> 1) % key_count;
    for (auto& value : values) value = static_cast<double>(random() >> 11) * 0x1p-53;
  }

  detail::LargeVector<std::int64_t> keys;
  detail::LargeVector<double> values;
};

/// Goes round the pool, for so many rows.
class PoolSource final : public Source {
 public:
  PoolSource(const Pool& pool, std::uint64_t rows) : pool_(&pool), rows_(rows) {}

  [[nodiscard]] std::string name() const override { return "pool"; }
  std::vector<std::string> open(const Positions& /*positions*/,
                                const SourceContext& /*context*/) override {
    return {"key", "x"};
  }
  const Rows* read() override {
    start_ += batch_.cells.rows();
    if (start_ >= rows_) return nullptr;
    batch_.cells = {};
    batch_.cells.add("key", std::span{pool_->keys}.subspan(start_ % kPoolRows, kBatchRows))
        .add("x", std::span{pool_->values}.subspan(start_ % kPoolRows, kBatchRows));
    batch_.backlog = true;
    return &batch_;
  }
  void mark(std::size_t rows, Positions& positions) override {
    positions.set("pool:1", start_ + rows);
  }

 private:
  const Pool* pool_;
  std::uint64_t rows_;
  std::uint64_t start_ = 0;
  Rows batch_;
};

class NoSink : public Sink {
 public:
  [[nodiscard]] std::string name() const override { return "nowhere"; }
  bool open(const Positions& /*positions*/, const Layout& /*layout*/) override { return true; }
  void start() override {}
  void write(const Output& /*output*/) override {}
  void mark(Positions& /*positions*/, bool /*last*/) override {}
};

inline Stats run(Pipeline& pipeline, const Pool& pool, std::uint64_t rows,
                 const RunOptions& options) {
  PoolSource source{pool, rows};
  NoSink sink;
  pipeline.run(source, sink, options);
  return pipeline.stats();
}

}  // namespace stillwell::bench
