#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "state/format/changes.hpp"
#include "state/format/record.hpp"
#include "state/job/plan.hpp"

namespace stillwell::detail {

/// The layout shared by the rows of one file, or of similar frames. The stored name is "shape".
struct RowSchema {
  Origin origin;
  std::string syntax{};
  std::vector<std::string> columns{};
  /// As `Frame::notes`.
  Value notes{};

  std::uint32_t id = 0;
  /// The column index of each of the plan's reads.
  std::vector<std::size_t> places{};
  /// The stored form.
  std::string encoded{};

  /// The column's index, or `columns.size()` if no column has this name.
  [[nodiscard]] std::size_t place_of(std::string_view column) const;
};

/// Every schema that a record has had. The schemas are stored in the commit.
class RowSchemas {
 public:
  explicit RowSchemas(const Plan& plan) : plan_(&plan) {}

  /// The result lasts as long as this object.
  const RowSchema& intern(const Origin& origin, std::string_view syntax,
                          const std::vector<std::string>& columns, const Value& notes);
  /// Throws `StoreError` if there is no such schema.
  const RowSchema& operator[](std::uint32_t id) const;
  [[nodiscard]] std::size_t size() const { return all_.size(); }
  /// The schema that was last used or added, or null.
  [[nodiscard]] const RowSchema* latest() const {
    return last_ != nullptr || all_.empty() ? last_ : all_.back();
  }

  void take_changes(std::vector<Changes>& changes);
  void load(const Snapshot& snapshot);

  /// Gives the next id to a schema in its stored form.
  const RowSchema& add(std::string_view encoded);
  /// Frees all ids. The schemas stay in memory, with an id that no record has, until added again.
  void clear();
  /// The number of schemas in memory, with or without an id.
  [[nodiscard]] std::size_t cached() const { return cached_.size(); }

 private:
  static constexpr std::uint32_t kNoId = ~std::uint32_t{0};

  const Plan* plan_;
  std::deque<RowSchema> cached_;
  /// By id.
  std::vector<RowSchema*> all_;
  std::map<std::string_view, RowSchema*> by_description_;
  const RowSchema* last_ = nullptr;
  std::size_t committed_ = 0;
};

/// The row's original text or, if it has none, the row as a JSON object.
std::string text_of(const Record& record, const RowSchema& schema);

/// A held cell as the stages read it: after `untag`, if it is from a frame.
Cell plain_cell(const Cell& cell, const RowSchema& schema, std::string& storage);

/// The named columns of some records. With `typed`, cells go through `with_type` where their
/// origin has no types, and otherwise through `plain_cell`.
std::vector<OwnedColumn> columns_of(std::span<const std::string_view> records,
                                    std::span<const std::string> names, const RowSchemas& schemas,
                                    bool typed);

}  // namespace stillwell::detail
