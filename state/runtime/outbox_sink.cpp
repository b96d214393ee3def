#include <fmt/format.h>

#include "state/format/layout.hpp"
#include "stillwell/state/publisher.hpp"

namespace stillwell {
namespace {

using detail::Buffer;
using detail::ByteReader;
using detail::read_cell;
using detail::write_cell;

/// The position holds the last batch's number, and that batch's cells until they are published.
class OutboxSink final : public Sink {
 public:
  explicit OutboxSink(std::shared_ptr<Publisher> publisher) : publisher_(std::move(publisher)) {}

  [[nodiscard]] std::string name() const override { return publisher_->name(); }

  bool open(const Positions& positions, const Layout& layout) override {
    columns_ = layout.columns;
    columns_.insert(columns_.end(), layout.added.begin(), layout.added.end());
    cells_.clear();
    const auto found = positions.all().find(outbox());
    position_ = found != positions.all().end() ? found->second : Value::object({{"batch", 0}});
    const bool has_pending = !position_[detail::kOutboxCells].is_null();
    const auto published = publisher_->published();
    if (published && *published != number() && *published != number() - (has_pending ? 1 : 0)) {
      throw UsageError(fmt::format("{} has batches up to {}, but the store has committed up to {}",
                                   name(), *published, number()));
    }
    if (published == number()) forget_rows();
    return !has_pending;
  }

  void start() override { committed(); }

  void write(const Output& output) override {
    for (std::size_t row = 0; row < output.rows; ++row) {
      for (const auto columns : {output.cells, output.added}) {
        for (const Column& column : columns) write_cell(cells_, column.cell(row));
      }
    }
  }

  [[nodiscard]] bool is_full() const override { return cells_.size() >= std::size_t{16} << 20; }

  void mark(Positions& positions, bool /*last*/) override {
    if (cells_.size() > 0) {
      position_ = Value::object({{"batch", number() + 1}, {"columns", Value::strings(columns_)}});
      position_.set(detail::kOutboxCells, cells_.view());
      cells_.clear();
    }
    positions.set(outbox(), position_);
  }

  void committed() override {
    const Value& stored = position_[detail::kOutboxCells];
    if (stored.is_null()) return;
    Table rows{position_["columns"].as_strings(), {}};
    std::vector<std::vector<Cell>> columns(rows.names.size());
    for (ByteReader in{stored.as_string()}; !in.done();) {
      for (std::vector<Cell>& column : columns) column.push_back(read_cell(in));
    }
    for (const std::vector<Cell>& column : columns) rows.columns.emplace_back(column);
    publisher_->publish(number(), std::move(rows));
    forget_rows();
  }

 private:
  [[nodiscard]] std::int64_t number() const { return position_["batch"].as_integer(); }
  void forget_rows() { position_ = Value::object({{"batch", number()}}); }

  std::shared_ptr<Publisher> publisher_;
  std::vector<std::string> columns_;
  Value position_;
  Buffer cells_;
};

}  // namespace

std::unique_ptr<Sink> outbox_sink(Publisher& publisher) {
  return outbox_sink({std::shared_ptr<void>{}, &publisher});
}

std::unique_ptr<Sink> outbox_sink(std::shared_ptr<Publisher> publisher) {
  return std::make_unique<OutboxSink>(std::move(publisher));
}

}  // namespace stillwell
