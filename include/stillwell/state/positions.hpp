#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "stillwell/core/value.hpp"

namespace stillwell {

/// The position of each source and sink, by name. Positions are committed with the states. A name
/// starts with a kind and a colon. Use `source:` for your own source, and `sink:` for your own
/// sink. The kinds `input`, `output`, `rejects`, `outbox`, `offset` and `columns` are reserved.
class Positions {
 public:
  using Map = std::map<std::string, Value>;

  Positions() = default;
  explicit Positions(Map committed) : all_(std::move(committed)) {}

  void set(const std::string& name, Value position) {
    if (all_[name] == position) return;
    all_[name] = std::move(position);
    changed_.insert(name);
  }

  /// Copies `other`'s positions without marking them as changed. Each must already be committed, or
  /// already be marked as changed in this object.
  void adopt(const Positions& other) { all_ = other.all_; }

  [[nodiscard]] const Map& all() const { return all_; }

  /// The names whose position has changed since the last call.
  std::set<std::string> take_changed() { return std::exchange(changed_, {}); }

 private:
  Map all_;
  std::set<std::string> changed_;
};

}  // namespace stillwell
