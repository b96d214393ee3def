#pragma once

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace stillwell {

/// How many times this thread has called `operator new`.
std::size_t allocation_count();

/// Matches a callable that throws `E` with `part` in its message.
template <class E>
auto throws(const std::string& part) {
  return ::testing::ThrowsMessage<E>(::testing::HasSubstr(part));
}

/// Seeded numbers that are the same with any standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::int64_t below(std::int64_t end) { return static_cast<std::int64_t>(engine_() >> 1) % end; }
  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

 private:
  std::mt19937_64 engine_;
};

class TempFolder {
 public:
  TempFolder() : path_(std::filesystem::temp_directory_path() / "stillwell-test-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace stillwell
