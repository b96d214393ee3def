#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "stillwell/state/job.hpp"

namespace stillwell::simulator {

/// A job, its input and the edits on the way, all from a seed.
struct Scenario {
  enum class Ends : std::uint8_t { Files, Publisher, Ids, Offsets };
  static constexpr std::array kColumns{"id", "key", "site", "t", "x"};
  static constexpr std::array kSites{"s0", "s1", "s2"};

  explicit Scenario(std::uint64_t its_seed);

  /// The keys and sites whose final states are part of the result.
  [[nodiscard]] std::vector<std::string> live_keys(std::string_view rejects) const;
  [[nodiscard]] std::string csv() const;
  /// The job, the edits and the rows, for a person to read.
  [[nodiscard]] std::string describe() const;

  std::uint64_t seed;
  Ends ends;
  bool uses_rocksdb;
  Job job;
  std::vector<std::string> keys;
  std::vector<std::array<std::string, kColumns.size()>> rows;
  /// By the number of rows before each. Making one twice in a row changes nothing more.
  std::map<std::size_t, std::string> edits;
};

}  // namespace stillwell::simulator
