#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/state/source.hpp"

namespace stillwell {

/// What a sink will be given.
struct Layout {
  std::vector<std::string> columns;
  std::vector<std::string> added{};
};

/// Where a run's rows go. A run calls `open`, then `mark` for a commit that claims the sink, then
/// `start`. It then writes, with `mark` and `sync` for each commit, and ends with `close`. A sink
/// may be opened again after that.
class Sink {
 public:
  virtual ~Sink() = default;

  /// What messages call it.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The syntax in which it can copy raw rows, or empty if there is none.
  [[nodiscard]] virtual std::string_view syntax() const { return {}; }

  /// Checks that it can go on from its committed position, and changes nothing. True if it is
  /// complete as it stands, so that a run with no rows may leave it alone.
  virtual bool open(const Positions& positions, const Layout& layout) = 0;
  /// Drops whatever was written past the committed position.
  virtual void start() = 0;
  /// Takes rows `begin` to `end` of a batch. `added` lines up with the whole batch. If there are
  /// raw rows, they are in the sink's own syntax, and the cells may be blank.
  virtual void write(const Rows& rows, std::span<const Column> added, std::size_t begin,
                     std::size_t end) = 0;
  /// Hands on what it has taken, so that readers see it.
  virtual void flush() = 0;
  /// Flushes, and notes its position. `last` says that the run will write no more.
  virtual void mark(Positions& positions, bool last) = 0;
  /// Makes all that was marked survive a loss of power. It is called from another thread, while
  /// `write` and `flush` go on.
  virtual void sync() = 0;
  virtual void close() noexcept = 0;
};

}  // namespace stillwell
