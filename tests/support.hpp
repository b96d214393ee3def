#pragma once

#include <cstddef>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "dice.hpp"
#include "temp_folder.hpp"

namespace stillwell {

/// How many times this thread has called `operator new`.
std::size_t allocation_count();

/// Matches a callable that throws `E` with `part` in its message.
template <class E>
auto throws(const std::string& part) {
  return ::testing::ThrowsMessage<E>(::testing::HasSubstr(part));
}

}  // namespace stillwell
