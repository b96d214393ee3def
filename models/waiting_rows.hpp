#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <boost/container/small_vector.hpp>
#include <boost/multi_index/hashed_index.hpp>
#include <boost/multi_index/member.hpp>
#include <boost/multi_index/sequenced_index.hpp>
#include <boost/multi_index_container.hpp>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {

/// A predicted row that waits for its label.
struct WaitingRow {
  /// In place of the bucket of a missing category.
  static constexpr std::uint32_t kNoBucket = ~std::uint32_t{0};

  std::string id;
  Time time = kNoTime;
  /// The linear part of the prediction that the row was given.
  double predicted = 0;
  boost::container::small_vector<double, 4> features;
  /// One for each categorical column.
  boost::container::small_vector<std::uint32_t, 4> buckets;
  STILLWELL_FIELDS(id, time, predicted, features, buckets)
};

/// A model's waiting rows, oldest first, with an index by id. They are stored as a list.
class WaitingRows {
  using ById = boost::multi_index::member<WaitingRow, std::string, &WaitingRow::id>;
  using Rows = boost::multi_index_container<
      WaitingRow, boost::multi_index::indexed_by<
                      boost::multi_index::sequenced<>,
                      boost::multi_index::hashed_unique<ById, std::hash<std::string>>>>;

 public:
  using value_type = WaitingRow;
  using Place = Rows::const_iterator;

  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] Place begin() const { return rows_.begin(); }
  [[nodiscard]] Place end() const { return rows_.end(); }
  [[nodiscard]] Place find(const std::string& id) const {
    return rows_.project<0>(rows_.get<1>().find(id));
  }

  /// Throws `StoreError` if the id is in use.
  void insert(Place before, WaitingRow row) {
    require(rows_.insert(before, std::move(row)).second, "only one row may wait with each id");
  }
  void erase(Place place) { rows_.erase(place); }

 private:
  Rows rows_;
};

}  // namespace stillwell::detail
