#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "stillwell/state/store.hpp"

namespace stillwell::detail {

inline bool is_url(std::string_view location) {
  return location.find("://") != std::string_view::npos;
}

/// What `Store::identity` gives for the store there. It does not open it for writing.
std::string store_identity(const std::string& location);

/// The locations of the partitions of a group's store. Any other has none.
std::vector<std::string> partitions_of(const std::string& location);

/// Keeps others in this process from a store, for as long as it lives.
class Claim {
 public:
  /// The store may be null. Throws `StoreError` if another has it.
  explicit Claim(Store* store) : store_(store) {
    if (store != nullptr && !store->claim()) {
      throw StoreError(store->name() + " is in use by another pipeline");
    }
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() {
    if (store_ != nullptr) store_->release();
  }

 private:
  Store* store_;
};

}  // namespace stillwell::detail
