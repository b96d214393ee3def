#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct DistinctParams {
  std::int64_t precision = 14;
  bool as_text = false;
};

/// The number of distinct numbers or texts so far, by HyperLogLog.
///
/// A hash's first `precision` bits choose a register, which keeps the highest rank of the other
/// bits: the position of their first 1. While there are few values, the state lists their hashes.
class Distinct : public detail::BuiltIn<Distinct, DistinctParams> {
 public:
  using Input = Scalar;
  static constexpr bool kIsCount = true;

  struct State {
    double value = 0;
    /// In rising order. Empty once there are registers.
    std::vector<std::uint64_t> hashes;
    std::vector<std::uint8_t> registers;
    /// How many registers have each rank, so that an estimate need not read them all.
    std::vector<std::int32_t> ranks;
    STILLWELL_FIELDS(value, hashes, registers, ranks)
  };

  static const Declaration<Params>& declaration();
  explicit Distinct(Params params = {}) : OperatorBase(params) {}

  double update(State& state, Scalar x) const;
  void merge(State& into, const State& other) const;

  [[nodiscard]] bool reads_labels() const { return !params().as_text; }
  /// `relative_error`: the standard error as a share of the value, or 0 while it is exact.
  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  [[nodiscard]] std::size_t size() const { return std::size_t{1} << params().precision; }
  [[nodiscard]] std::size_t most_hashes() const { return size() / 16; }
  [[nodiscard]] std::size_t top_rank() const {
    return static_cast<std::size_t>(65 - params().precision);
  }

  /// Returns whether the state has changed.
  bool add(State& state, std::uint64_t hash) const;
  bool add_to_registers(State& state, std::uint64_t hash) const;
  void make_registers(State& state) const;
  [[nodiscard]] double estimate(const State& state) const;
};

}  // namespace stillwell
