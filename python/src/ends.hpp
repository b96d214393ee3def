#pragma once

#include "bindings.hpp"
#include "errors.hpp"
#include "state/job/read_context.hpp"
#include "stillwell/state/publisher.hpp"

// Sources and sinks written in Python, wrapped in adapters from `stillwell._ends`. Hold the GIL to
// create them and to destroy a sink or a publisher. Do not hold it to use them.

namespace stillwell::detail::python {

inline Value position_in(const Positions& positions, const std::string& name) {
  const auto found = positions.all().find(name);
  return found == positions.all().end() ? Value{} : found->second;
}

/// A Python source has positions only between frames. To resume inside a frame, the stored position
/// is the one before the frame, plus a number of rows to skip.
class PythonSource final : public Source {
 public:
  explicit PythonSource(const py::object& adapter)
      : adapter_(hold_with_gil<py::object>(adapter)),
        columns_(hold_with_gil<Columns>()),
        name_(py::str(adapter.attr("name"))) {}

  [[nodiscard]] std::string name() const override { return name_; }

  std::vector<std::string> open(const Positions& positions, const SourceContext& given) override {
    const auto context = ReadContext::of(given);
    const Value position = position_in(positions, "source:" + name_);
    before_ = position["after"];
    after_ = before_;
    skip_ = position.is_null() ? 0 : static_cast<std::size_t>(position["skip"].as_integer());
    with_gil<Interrupt>(
        [&] { adapter_->attr("open")(to_python(before_), context.reads, context.passes); });
    while (fetch() && names_.empty() && context.keep_waiting()) {
    }
    return names_;
  }

  const Rows* read() override {
    constexpr std::size_t kBatchRows = 2048;
    skip_ += std::exchange(rows_, {}).cells.rows();
    if (skip_ >= size_ && !fetch()) return nullptr;
    const std::size_t count = std::min(kBatchRows, size_ - std::min(skip_, size_));
    for (std::size_t i = 0; i < columns_->size(); ++i) {
      rows_.cells.add(names_[i], (*columns_)[i]->read(skip_, count));
    }
    rows_.backlog = skip_ + count < size_;
    return &rows_;
  }

  void mark(std::size_t rows, Positions& positions) override {
    const std::size_t done = skip_ + rows;
    positions.set("source:" + name_, Value::object({{"after", done < size_ ? before_ : after_},
                                                    {"skip", done < size_ ? done : done - size_}}));
  }

 private:
  /// Moves on to the next frame. False at the end.
  bool fetch() {
    skip_ -= std::exchange(size_, 0);
    before_ = after_;
    bool found = false;
    with_gil<Interrupt>([&] {
      const py::object next = adapter_->attr("read")();
      found = !next.is_none();
      if (!found) return;
      const py::tuple parts = next;
      after_ = to_value(parts[2]);
      names_ = parts[0].cast<std::vector<std::string>>();
      *columns_ = parts[1].cast<Columns>();
      size_ = columns_->empty() ? 0 : columns_->front()->size();
    });
    return found;
  }

  std::shared_ptr<py::object> adapter_;
  std::shared_ptr<Columns> columns_;
  std::string name_;
  std::vector<std::string> names_;
  std::size_t size_ = 0;
  /// The positions before and after the current frame, and how many of its rows are consumed.
  Value before_;
  Value after_;
  std::size_t skip_ = 0;
  Rows rows_;
};

/// The Python sink is synced in `mark`, so that it is never called from another thread.
class PythonSink final : public Sink {
 public:
  explicit PythonSink(const py::object& adapter)
      : adapter_(adapter), name_(py::str(adapter.attr("name"))) {}

  [[nodiscard]] std::string name() const override { return name_; }

  bool open(const Positions& positions, const Layout& layout) override {
    names_ = layout.columns;
    names_.insert(names_.end(), layout.added.begin(), layout.added.end());
    committed_ = position_in(positions, "sink:" + name_);
    return true;
  }

  void start() override {
    with_gil<Error>([&] { adapter_.attr("rewind")(to_python(committed_)); });
  }

  void write(const Output& output) override {
    std::vector<OwnedColumn> columns;
    for (const auto part : {output.cells, output.added}) {
      for (const Column& column : part) columns.emplace_back(column.type()).append(column);
    }
    with_gil<Error>(
        [&] { adapter_.attr("write")(to_names(names_), to_arrays(std::move(columns))); });
    written_ = true;
  }

  void mark(Positions& positions, bool /*last*/) override {
    if (!std::exchange(written_, false)) return;
    with_gil<Error>([&] { positions.set("sink:" + name_, to_value(adapter_.attr("sync")())); });
  }

 private:
  py::object adapter_;
  std::string name_;
  std::vector<std::string> names_;
  Value committed_;
  bool written_ = false;
};

class PythonPublisher final : public Publisher {
 public:
  explicit PythonPublisher(const py::object& adapter)
      : adapter_(adapter), name_(py::str(adapter.attr("name"))) {}

  [[nodiscard]] std::string name() const override { return name_; }

  std::optional<std::int64_t> published() override {
    std::optional<std::int64_t> number;
    with_gil<Error>([&] { number = adapter_.attr("published")().cast<decltype(number)>(); });
    return number;
  }

  void publish(std::int64_t number, Table rows) override {
    with_gil<Error>([&] {
      adapter_.attr("publish")(number, to_names(rows.names), to_arrays(std::move(rows.columns)));
    });
  }

 private:
  py::object adapter_;
  std::string name_;
};

}  // namespace stillwell::detail::python
