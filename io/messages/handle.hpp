#pragma once

#include <memory>

namespace stillwell::detail {

template <auto Destroy>
struct HandleDeleter {
  void operator()(auto* handle) const { Destroy(handle); }
};

/// Owns an object of a C library.
template <class T, auto Destroy>
using Handle = std::unique_ptr<T, HandleDeleter<Destroy>>;

}  // namespace stillwell::detail
