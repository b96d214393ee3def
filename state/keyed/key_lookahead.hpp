#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <vector>

#include "core/os/thread_pool.hpp"
#include "state/kinds/key_reader.hpp"
#include "stillwell/core/key_index.hpp"

namespace stillwell::detail {

/// Looks up a large batch's keys on the other threads, while the caller runs the earlier rows.
///
/// The batch is cut into pieces, which the threads claim in order. They only read the index, so its
/// owner must call `pause` before it adds a key, and `stop` before it erases one. A thread takes no
/// share of a parallel stage until the last piece is claimed, and the caller runs that share.
class KeyLookahead {
 public:
  static constexpr std::size_t kPieceRows = 4096;

  explicit KeyLookahead(const KeyIndex& index) : index_(&index) {}
  KeyLookahead(const KeyLookahead&) = delete;
  KeyLookahead& operator=(const KeyLookahead&) = delete;
  ~KeyLookahead() { pause(); }

  /// The keys and the pool must stay as they are until `stop`.
  void start(const Keys& keys, ThreadPool& threads);
  /// Waits until no thread reads the index. What has been found stays valid.
  void pause() noexcept;
  void resume();
  void stop() noexcept;

  /// As `KeyIndex::find`, from the results so far if the keys are a part of the batch.
  /// A key that was added after its piece was looked up is then still absent.
  template <class Key>
  bool find(std::span<const Key> keys, Slot* slots) {
    const auto* const all = std::get_if<std::span<const Key>>(&keys_);
    if (all != nullptr && std::less_equal{}(all->data(), keys.data()) &&
        std::less{}(keys.data(), all->data() + all->size())) {
      return take(static_cast<std::size_t>(keys.data() - all->data()), keys.size(), slots);
    }
    return index_->find(keys, slots);
  }

 private:
  enum class Found : std::uint8_t { NotYet, Some, All };

  /// Returns false if every piece has been claimed.
  bool find_next_piece();
  bool take(std::size_t first, std::size_t count, Slot* slots);

  const KeyIndex* index_;
  ThreadPool* threads_ = nullptr;
  Keys keys_;
  std::size_t rows_ = 0;
  LargeVector<Slot> slots_;
  std::deque<std::atomic<Found>> found_;
  std::vector<ThreadPool::Task> tasks_;
  std::atomic<std::size_t> next_piece_ = 0;
  std::atomic<bool> is_paused_ = false;
};

}  // namespace stillwell::detail
