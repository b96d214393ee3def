#include "state/keyed/key_lookahead.hpp"

#include <algorithm>

namespace stillwell::detail {

void KeyLookahead::start(const Keys& keys, ThreadPool& threads) {
  stop();
  rows_ = std::visit(
      []<class T>(const T& all) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return std::size_t{0};
        } else {
          return all.size();
        }
      },
      keys);
  if (threads.size() == 1 || rows_ < 2 * kPieceRows) return;
  threads_ = &threads;
  keys_ = keys;
  slots_.resize(rows_);
  while (found_.size() * kPieceRows < rows_) found_.emplace_back();
  for (std::atomic<Found>& piece : found_) piece.store(Found::NotYet, std::memory_order_relaxed);
  next_piece_ = 0;
  resume();
}

void KeyLookahead::resume() {
  if (threads_ == nullptr || !tasks_.empty() || next_piece_ * kPieceRows >= rows_) return;
  is_paused_ = false;
  tasks_.resize(std::min(threads_->size() - 1, rows_ / kPieceRows));
  for (ThreadPool::Task& task : tasks_) {
    task = threads_->start([this] {
      for (bool has_more = true; has_more && !is_paused_;) has_more = find_next_piece();
    });
  }
}

void KeyLookahead::pause() noexcept {
  if (tasks_.empty()) return;
  is_paused_ = true;
  tasks_.clear();
}

void KeyLookahead::stop() noexcept {
  pause();
  threads_ = nullptr;
  keys_ = {};
}

bool KeyLookahead::find_next_piece() {
  const std::size_t piece = next_piece_++;
  const std::size_t first = piece * kPieceRows;
  if (first >= rows_) return false;
  const std::size_t count = std::min(kPieceRows, rows_ - first);
  const auto find_in = [&](auto all) {
    return index_->find(all.subspan(first, count), &slots_[first]);
  };
  const auto* const integers = std::get_if<std::span<const std::int64_t>>(&keys_);
  const bool has_all = integers != nullptr
                           ? find_in(*integers)
                           : find_in(std::get<std::span<const std::string_view>>(keys_));
  found_[piece] = has_all ? Found::All : Found::Some;
  return true;
}

bool KeyLookahead::take(std::size_t first, std::size_t count, Slot* slots) {
  bool has_all = true;
  for (std::size_t piece = first / kPieceRows; piece * kPieceRows < first + count; ++piece) {
    while (found_[piece] == Found::NotYet) {
      if (!find_next_piece()) pause();
    }
    has_all &= found_[piece] == Found::All;
  }
  std::copy_n(&slots_[first], count, slots);
  return has_all;
}

}  // namespace stillwell::detail
