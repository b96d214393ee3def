#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "stillwell/core/value.hpp"

namespace stillwell {

/// How far each source and sink has come, by name. They are committed with the states. A name
/// starts with its owner's kind and a colon, as in `input:1` or `offset:orders`.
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

  /// Takes over positions that are already committed, or else are still counted as changed here.
  void adopt(const Positions& other) { all_ = other.all_; }

  [[nodiscard]] const Map& all() const { return all_; }

  /// The names whose position has changed since the last call.
  std::set<std::string> take_changed() { return std::exchange(changed_, {}); }

 private:
  Map all_;
  std::set<std::string> changed_;
};

}  // namespace stillwell
