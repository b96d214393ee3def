#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <optional>

#include "core/os/file.hpp"
#include "stillwell/state/sink.hpp"

namespace stillwell::detail {

/// The hidden files of the open part. Both are opened for appending. After a crash they are
/// truncated to their lengths at the last commit, so they are all that an encoder can rely on.
struct PartFiles {
  /// Becomes the part.
  File data;
  /// For whatever else the format needs until the part is finished.
  File journal;
  std::string data_path;
};

/// A write to a part's data that another thread may still be making.
struct PendingWrite {
  /// The file's length after the write.
  std::uint64_t end = 0;
  std::shared_future<void> done;

  /// Throws if the write failed.
  void wait() const {
    if (done.valid()) done.get();
  }
};

/// Writes the parts of one output in one format, one part at a time.
class PartEncoder {
 public:
  virtual ~PartEncoder() = default;

  /// What all parts have in common. It is committed, and given to the next run's encoder.
  [[nodiscard]] virtual Value schema() const { return {}; }

  /// Starts or resumes a part. The files are empty, or as they were at a `checkpoint`, or `data` is
  /// a copy of a finished part to extend. They stay open until `finish`.
  virtual void begin(const PartFiles& files) = 0;
  /// Takes rows from index `first` on: at least one, and more until the part has grown by about
  /// `room` bytes. Returns how many it took.
  virtual std::size_t write(const Output& output, std::size_t first, std::uint64_t room) = 0;
  /// The approximate size of the part. The largest number means that it can take no more rows.
  [[nodiscard]] virtual std::uint64_t size() const = 0;
  /// Puts all rows so far in the files, or returns the write that will have done so.
  virtual std::optional<PendingWrite> checkpoint() = 0;
  /// Makes `data` a complete file, by appending to it.
  virtual void finish() = 0;
};

}  // namespace stillwell::detail
