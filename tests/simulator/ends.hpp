#pragma once

#include <stdexcept>
#include <thread>

#include "simulator/disk.hpp"
#include "stillwell/state/pipeline.hpp"
#include "stillwell/state/publisher.hpp"

// What stands around the real pipeline. Batches and commits go by dice, and not by the clock.

namespace stillwell::simulator {

/// A step outside the files, which shares the process's fate.
inline void outside(const fs::path& name, const std::function<void()>& step) {
  Disk* const disk = Disk::of(name);
  if (disk == nullptr) {
    step();
  } else if (disk->perform(Access::Step, name, [&](double) { step(); }) != 0) {
    throw StoreError(name.string() + " failed");
  }
}

/// A store on another machine: a commit that fails may or may not have been made.
class DistantStore final : public Store {
 public:
  DistantStore(Store& contents, fs::path name) : contents_(&contents), name_(std::move(name)) {}

  void commit(std::span<const detail::Changes> changes) override {
    outside(name_, [&] { contents_->commit(changes); });
  }
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const override {
    outside(name_, [] {});
    return contents_->snapshot();
  }
  void prepare(const detail::Retention& retention, const detail::Operators& operators) override {
    contents_->prepare(retention, operators);
  }
  [[nodiscard]] std::string name() const override { return name_; }

 private:
  Store* contents_;
  fs::path name_;
};

/// Keeps each batch once, and may forget to say that it has.
class Queue final : public Publisher {
 public:
  Queue(fs::path name, bool tells) : name_(std::move(name)), tells_(tells) {}

  [[nodiscard]] std::string name() const override { return "queue"; }
  std::optional<std::int64_t> published() override {
    return tells_ ? std::optional{std::ssize(batches)} : std::nullopt;
  }
  void publish(std::int64_t number, Table rows) override {
    std::string text;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (const OwnedColumn& column : rows.columns) text += text_of(column.view().cell(row)) + ',';
      text += '\n';
    }
    outside(name_, [&] {
      if (number == std::ssize(batches) + 1) batches.push_back(text);
      if (number != std::ssize(batches) || text != batches.back()) {
        throw std::logic_error("batch " + std::to_string(number) + " is not the one that was due");
      }
    });
  }

  std::vector<std::string> batches;

 private:
  fs::path name_;
  bool tells_;
};

/// Gives so many of a source's rows, a few at a time, and none while a commit is on its way.
class Slicer final : public Source {
 public:
  /// With no dice, it gives them all at once.
  Slicer(Source& whole, std::size_t rows, Pipeline& pipeline, Dice* dice)
      : whole_(&whole), left_(rows), pipeline_(&pipeline), dice_(dice) {}

  bool wants_commit = false;

  [[nodiscard]] std::string name() const override { return whole_->name(); }
  [[nodiscard]] std::string_view syntax() const override { return whole_->syntax(); }
  std::vector<std::string> open(const Positions& positions, const SourceContext& context) override {
    return whole_->open(positions, context);
  }

  const Rows* read() override {
    first_ += std::exchange(slice_, {}).cells.rows();
    if (is_committing_) {
      std::this_thread::yield();
      return &slice_;
    }
    if (left_ == 0) return nullptr;
    if (batch_ == nullptr || first_ == batch_->cells.rows()) {
      first_ = 0;
      batch_ = whole_->read();
      if (batch_ == nullptr) return nullptr;
    }
    const std::size_t most =
        dice_ == nullptr ? left_ : static_cast<std::size_t>(1 + dice_->below(8));
    const std::size_t count = std::min({most, left_, batch_->cells.rows() - first_});
    left_ -= count;
    slice_ = {{},
              batch_->raw.subspan(first_, count),
              batch_->syntax,
              batch_->lines.subspan(first_, count),
              batch_->origins};
    for (std::size_t i = 0; i < batch_->cells.names().size(); ++i) {
      slice_.cells.add(batch_->cells.names()[i], batch_->cells.read(i, first_, count));
    }
    if (dice_ == nullptr) return &slice_;
    wants_commit = dice_->below(2) == 0;
    if (dice_->below(10) == 0) pipeline_->rescale(1 + dice_->below(3));
    return &slice_;
  }

  void mark(std::size_t rows, Positions& positions) override {
    whole_->mark(first_ + rows, positions);
    is_committing_ = true;
  }
  void committed() override { is_committing_ = false; }
  void close() noexcept override { whole_->close(); }

 private:
  Source* whole_;
  std::size_t left_;
  Pipeline* pipeline_;
  Dice* dice_;
  const Rows* batch_ = nullptr;
  std::size_t first_ = 0;
  Rows slice_;
  bool is_committing_ = false;
};

/// Asks for the commits that a slicer wants.
class PacedSink final : public Sink {
 public:
  /// With `syncs_late`, the store comes before the sink, which is a fault.
  PacedSink(Sink& sink, Slicer& slicer, bool syncs_late)
      : sink_(&sink), slicer_(&slicer), syncs_late_(syncs_late) {}

  [[nodiscard]] std::string name() const override { return sink_->name(); }
  [[nodiscard]] std::string_view syntax() const override { return sink_->syntax(); }
  [[nodiscard]] bool copies(std::span<const std::string> columns) const override {
    return sink_->copies(columns);
  }
  bool open(const Positions& positions, const Layout& layout) override {
    return sink_->open(positions, layout);
  }
  void start() override { sink_->start(); }
  void write(const Output& output) override { sink_->write(output); }
  void flush() override { sink_->flush(); }
  [[nodiscard]] bool is_full() const override {
    return std::exchange(slicer_->wants_commit, false);
  }
  void mark(Positions& positions, bool last) override { sink_->mark(positions, last); }
  void sync() override {
    if (!syncs_late_) sink_->sync();
  }
  void committed() override {
    if (syncs_late_) sink_->sync();
    sink_->committed();
  }
  void close() noexcept override { sink_->close(); }

 private:
  Sink* sink_;
  Slicer* slicer_;
  bool syncs_late_;
};

}  // namespace stillwell::simulator
