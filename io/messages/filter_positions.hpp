#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/state/positions.hpp"

namespace stillwell::detail {

/// Names the positions of an input from a broker, which are stored by its filter, and finds its
/// predecessor. That is the input which it was before its filter was edited: one that has left the
/// job, and whose filter overlaps the new one. A position that has been given up is an empty
/// object.
class FilterPositions {
 public:
  /// Whether a stored filter overlaps this input's.
  using Overlaps = std::function<bool(const std::string& filter)>;

  /// `kind` is `mqtt` or `nats`.
  FilterPositions(std::string kind, std::string filter)
      : kind_(std::move(kind)), filter_(std::move(filter)) {}

  [[nodiscard]] const std::string& filter() const { return filter_; }
  /// `KIND:FILTER`, or for a further part of the position, `PART:KIND/FILTER`.
  [[nodiscard]] std::string name(std::string_view part = {}) const {
    return name_of(filter_, part);
  }
  [[nodiscard]] std::string name_of(const std::string& filter, std::string_view part = {}) const;
  /// Null if the position is absent or has been given up.
  [[nodiscard]] Value find(const Positions::Map& positions, const std::string& filter,
                           std::string_view part = {}) const;

  /// Notes another input of the job.
  void add_sibling(const FilterPositions& other);
  /// The filters of the job's other inputs of this kind that have no position yet.
  [[nodiscard]] std::vector<std::string> new_siblings(const Positions::Map& positions) const;
  /// The filters of the inputs that this one might continue from. None if it has a position.
  [[nodiscard]] std::vector<std::string> predecessors(const Positions::Map& positions,
                                                      const Overlaps& overlaps) const;
  /// Throws `UsageError` if there are several. `source` names this input.
  [[nodiscard]] std::optional<std::string> predecessor(const Positions::Map& positions,
                                                       const Overlaps& overlaps,
                                                       const std::string& source) const;
  /// Gives up all parts of a filter's position.
  void retire(const std::string& filter, Positions& positions) const;

 private:
  std::string kind_;
  std::string filter_;
  std::vector<std::string> siblings_;
};

/// The words that tell a user to delete a position from the store.
std::string how_to_delete(std::string_view position);

}  // namespace stillwell::detail
