#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <rocksdb/env.h>

#include "dice.hpp"

namespace stillwell::simulator {

namespace fs = std::filesystem;

enum class Access : std::uint8_t {
  Read,
  Write,
  /// Makes, moves or removes a name.
  Name,
  Sync,
  /// Any other step that a crash can come before or after.
  Step,
};

/// Watches a real folder, knows which of its bytes and names a loss of power would keep, and makes
/// things go wrong in it. One exists at a time. Any thread may use it.
class Disk {
 public:
  /// What the folder has now is durable. It passes over any sync of a path that `ignores` names.
  Disk(fs::path root, std::uint64_t seed, std::function<bool(const fs::path&)> ignores);
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  ~Disk();

  /// The one that has this path. Null if there is none, or this thread is inside `perform`.
  static Disk* of(const fs::path& path);

  /// Does `act`, which gets the share of it to do, unless a mishap comes first. Returns an errno,
  /// or 0. A sync needs no `act`.
  int perform(Access access, const fs::path& path, const std::function<void(double)>& act = {});

  /// Picks a kill, a loss of power, an I/O error or a full disk, to come within so many steps.
  void plan_mishap(std::int64_t steps);
  [[nodiscard]] bool has_struck() const { return has_struck_; }
  /// For after the program has ended. It works again, and has lost whatever the mishap took.
  void restart();
  void cut_power();

  /// The mishaps so far, for a person to read.
  [[nodiscard]] const std::string& story() const { return story_; }

 private:
  enum class Mishap : std::uint8_t { None, Kill, PowerLoss, Error, FullDisk };
  struct Node;
  using Listing = std::map<std::string, std::shared_ptr<Node>>;

  bool strikes(Access access, const fs::path& path);
  void carry_out(Access access, const fs::path& path, const std::function<void(double)>& act);
  std::shared_ptr<Node> node_at(const fs::path& path);
  void observe(const fs::path& folder);
  void make_durable(const fs::path& path);
  void make_all_durable(const fs::path& folder);
  void lose_power_in(const fs::path& folder);
  std::string what_survives(const Node& node, bool may_have_holes);

  fs::path root_;
  Dice dice_;
  std::function<bool(const fs::path&)> ignores_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<Node>> nodes_;
  /// For each folder, its durable names, and then those after each change.
  std::map<fs::path, std::vector<Listing>> listings_;

  Mishap mishap_ = Mishap::None;
  std::int64_t steps_left_ = 0;
  /// Reads and writes are not counted, as their number depends on timing. It may wait for one.
  Access awaited_ = Access::Step;
  bool has_struck_ = false;
  std::string story_;
};

/// RocksDB's way to the present disk.
rocksdb::Env* rocksdb_files();

}  // namespace stillwell::simulator
