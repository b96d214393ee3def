#include "state/store/read_only_store.hpp"

#include "state/store/location.hpp"
#include "state/store/rocks/marker.hpp"

namespace stillwell::detail {
namespace {

class SharedSnapshot final : public Snapshot {
 public:
  explicit SharedSnapshot(std::shared_ptr<const Snapshot> base) : base_(std::move(base)) {}

  [[nodiscard]] std::uint64_t commit() const override { return base_->commit(); }
  void get(std::span<const EntryKey> wanted, const Found& visit) const override {
    base_->get(wanted, visit);
  }
  void scan(Bucket bucket, const Visitor& visit) const override { base_->scan(bucket, visit); }
  [[nodiscard]] std::vector<std::string> keys(const KeySearch& search) const override {
    return base_->keys(search);
  }
  [[nodiscard]] std::vector<Version> history(const EntryKey& wanted) const override {
    return base_->history(wanted);
  }

 private:
  std::shared_ptr<const Snapshot> base_;
};

class ReadOnlyStore final : public Store {
 public:
  ReadOnlyStore(std::string name, std::shared_ptr<const Snapshot> newest)
      : name_(std::move(name)), newest_(std::move(newest)) {}

  void commit(std::span<const Changes> /*changes*/) override {
    throw StoreError(name_ + " is open only for reading");
  }
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const override {
    return std::make_unique<SharedSnapshot>(newest_);
  }
  void prepare(const Retention& /*retention*/, const Operators& /*operators*/) override {}
  [[nodiscard]] std::string name() const override { return name_; }

 private:
  std::string name_;
  std::shared_ptr<const Snapshot> newest_;
};

bool has_store_at(const std::string& location) {
  if (!partitions_of(location).empty()) (void)store_identity(location);  // It refuses a group's.
  if (!is_url(location)) {
    if (location.empty() || is_store_folder(location)) return true;
    rocks::Marker::check_creatable(location);
    return false;
  }
  try {
    (void)store_identity(location);
    return true;
  } catch (const UsageError&) {
    return false;
  }
}

}  // namespace

std::shared_ptr<Store> open_read_only_store(const std::string& location) {
  return std::make_shared<ReadOnlyStore>(
      "store " + store_name(location),
      has_store_at(location) ? open_snapshot(location) : memory_store()->snapshot());
}

}  // namespace stillwell::detail
