#include "simulator/disk.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>

#include <fcntl.h>

#include <fmt/format.h>

#include "core/os/file.hpp"

namespace stillwell::simulator {
namespace {

using detail::File;

std::atomic<Disk*> present = nullptr;
thread_local bool is_inside = false;

/// Lets the disk's own calls through.
struct Inside {
  Inside() { is_inside = true; }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() { is_inside = false; }
};

}  // namespace

/// A file or folder, kept open so that it outlives its names.
struct Disk::Node {
  File file;
  std::string durable{};
  std::optional<std::string> survives{};

  [[nodiscard]] std::string now() const { return file.read_at(0, file.status().size); }
};

Disk::Disk(fs::path root, std::uint64_t seed, std::function<bool(const fs::path&)> ignores)
    : root_(std::move(root)), dice_(seed), ignores_(std::move(ignores)) {
  make_all_durable(root_);
  present = this;
}

Disk::~Disk() { present = nullptr; }

Disk* Disk::of(const fs::path& path) {
  Disk* const disk = is_inside ? nullptr : present.load();
  return disk != nullptr && path.native().starts_with(disk->root_.native()) ? disk : nullptr;
}

void Disk::plan_mishap(std::int64_t steps) {
  constexpr std::array kMishaps{Mishap::Kill,      Mishap::Kill,      Mishap::PowerLoss,
                                Mishap::PowerLoss, Mishap::PowerLoss, Mishap::Error,
                                Mishap::Error,     Mishap::FullDisk};
  mishap_ = dice_.pick(kMishaps);
  steps_left_ = dice_.below(steps);
  awaited_ =
      dice_.pick(std::array{Access::Step, Access::Step, Access::Step, Access::Write, Access::Read});
  if (mishap_ == Mishap::FullDisk) awaited_ = Access::Write;
}

bool Disk::strikes(Access access, const fs::path& path) {
  constexpr std::array kMishaps{"", "a kill", "a loss of power", "an I/O error", "a full disk"};
  constexpr std::array kAccesses{"read of", "write to", "naming of", "sync of", "step at"};
  if (mishap_ == Mishap::None || has_struck_) return false;
  if (access >= Access::Name && steps_left_-- > 0) return false;
  if (steps_left_ > 0 || std::min(access, Access::Name) != std::min(awaited_, Access::Name)) {
    return false;
  }
  story_ += fmt::format("  {} in a {} {}\n", kMishaps.at(static_cast<std::size_t>(mishap_)),
                        kAccesses.at(static_cast<std::size_t>(access)),
                        path.lexically_relative(root_).native());
  return has_struck_ = true;
}

int Disk::perform(Access access, const fs::path& path, const std::function<void(double)>& act) {
  const std::scoped_lock lock{mutex_};
  const Inside inside;
  const int code = mishap_ == Mishap::FullDisk ? ENOSPC : EIO;
  if (has_struck_ && mishap_ != Mishap::Error) {
    if (mishap_ != Mishap::FullDisk || access == Access::Write) return code;
  } else if (strikes(access, path)) {
    // The caller cannot know how much of it was done.
    if (access == Access::Write) {
      act(dice_.fraction());
    } else if (access != Access::Read && dice_.below(2) == 0) {
      carry_out(access, path, act);
    }
    return code;
  }
  carry_out(access, path, act);
  return 0;
}

void Disk::carry_out(Access access, const fs::path& path, const std::function<void(double)>& act) {
  if (act) act(1);
  if (access == Access::Name) observe(path.parent_path());
  if (access == Access::Sync && !ignores_(path)) make_durable(path);
}

std::shared_ptr<Disk::Node> Disk::node_at(const fs::path& path) {
  const std::optional<detail::FileStatus> status = File::status(path);
  if (!status) return nullptr;
  std::shared_ptr<Node>& node = nodes_[status->inode];
  if (!node) node = std::make_shared<Node>(Node{File{path, O_RDONLY}});
  return node;
}

void Disk::observe(const fs::path& folder) {
  Listing listing;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
    listing[entry.path().filename()] = node_at(entry.path());
  }
  std::vector<Listing>& all = listings_[folder];
  if (all.empty()) all.emplace_back();
  if (listing != all.back()) all.push_back(std::move(listing));
}

/// A file's sync says nothing of its name.
void Disk::make_durable(const fs::path& path) {
  if (fs::is_directory(path)) {
    observe(path);
    std::vector<Listing>& all = listings_[path];
    all.erase(all.begin(), all.end() - 1);
  } else if (const std::shared_ptr<Node> node = node_at(path)) {
    node->durable = node->now();
  }
}

void Disk::make_all_durable(const fs::path& folder) {
  make_durable(folder);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{folder}) {
    make_durable(entry.path());
  }
}

void Disk::restart() {
  if (std::exchange(mishap_, Mishap::None) == Mishap::PowerLoss && has_struck_) cut_power();
  has_struck_ = false;
}

void Disk::cut_power() {
  const Inside inside;
  lose_power_in(root_);
  nodes_.clear();
  listings_.clear();
  make_all_durable(root_);
}

/// A folder keeps its changes up to any one of them.
void Disk::lose_power_in(const fs::path& folder) {
  observe(folder);
  const std::vector<Listing>& all = listings_[folder];
  const Listing& kept = dice_.below(2) == 0 ? all.front() : dice_.pick(all);
  for (const auto& [name, node] : all.back()) {
    if (!kept.contains(name) || kept.at(name) != node) fs::remove_all(folder / name);
  }
  for (const auto& [name, node] : kept) {
    if (node->file.status().folder) {
      lose_power_in(folder / name);
      continue;
    }
    // RocksDB can never open a manifest with a hole, which docs/guarantees.md states as a limit.
    if (!node->survives) node->survives = what_survives(*node, !name.starts_with("MANIFEST"));
    const std::string bytes = node->survives.value_or("");
    if (!fs::exists(folder / name) || bytes != node->now()) {
      std::ofstream{folder / name, std::ios::binary} << bytes;
    }
  }
}

std::string Disk::what_survives(const Node& node, bool may_have_holes) {
  std::string now = node.now();
  const std::int64_t way = dice_.below(5);
  if (way < 2 || now == node.durable) return node.durable;
  if (way == 2 || now.size() == node.durable.size()) return now;  // One sector is not torn.
  const auto same = std::ranges::mismatch(now, node.durable).in1 - now.begin();
  const std::size_t size = now.size();
  now.resize(static_cast<std::size_t>(same + dice_.below(std::ssize(now) - same + 1)));
  if (way == 4 && may_have_holes) {
    now.resize(size);  // Its length arrived, and its last bytes did not.
  }
  return now;
}

}  // namespace stillwell::simulator
