#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "stillwell/core/text.hpp"
#include "stillwell/state/pipeline.hpp"
#include "stillwell/state/row.hpp"

namespace stillwell {

/// A typed interface to a pipeline, for a program with its own event loop. The program pushes one
/// message at a time, and calls `Pipeline::commit` when it chooses.
///
/// Both types are structs with `STILLWELL_FIELDS`. The fields of `Message` are the input columns.
/// Each field of `Result` is named after an input column or a stage's output column. A field is a
/// number, bool, `Flag`, `Time` or string, or an optional of one.
///
/// Each call returns the rows that the pipeline emitted. They are valid until the next call.
template <HasFields Message, HasFields Result>
class Inlet {
 public:
  /// `pipeline` must outlive the inlet. Throws `UsageError` if a field of `Result` names no column.
  explicit Inlet(Pipeline& pipeline) : pipeline_(&pipeline) {
    const Message message{};
    detail::for_each_field(
        message, [&](const char* name, const auto&) { frame_.columns.emplace_back(name); });
    std::vector<std::string> known = frame_.columns;
    for (const OutputColumn& output : pipeline.job().outputs()) known.push_back(output.name);
    const Result result{};
    detail::for_each_field(result, [&](const char* name, const auto&) {
      if (std::ranges::count(known, name) == 0) {
        throw UsageError(detail::unknown_name("column", name, known));
      }
    });
  }

  /// Processes a message without committing. If it throws `InputError`, no state has changed.
  std::span<const Result> push(const Message& message) { return take(message, {.commit = false}); }
  /// Also records `offsets`. The emitted rows stay in the outbox until they are confirmed.
  std::span<const Result> push(const Message& message, const Offsets& offsets) {
    return take(message, {.offsets = offsets, .commit = false});
  }
  /// Like `push`, but a repeated `id` changes nothing and returns the first message's rows.
  std::span<const Result> push_once(const Message& message, std::string_view id) {
    return take(message,
                {.ids = Column{std::span<const std::string_view>{&id, 1}}, .commit = false});
  }

  /// Like the `Pipeline` methods of the same names, but without committing.
  std::span<const Result> drain() { return read(pipeline_->drain(false), Batch{}); }
  std::span<const Result> release_idle() { return read(pipeline_->release_idle(false), Batch{}); }
  std::span<const Result> pending() { return read(pipeline_->pending(), Batch{}); }

 private:
  struct OneRow final : Frame {
    [[nodiscard]] std::size_t rows() const override { return 1; }
    [[nodiscard]] const std::vector<std::string>& names() const override { return columns; }
    [[nodiscard]] Column read(std::size_t column, std::size_t /*begin*/,
                              std::size_t /*count*/) const override {
      return detail::column_of(cells[column]);
    }

    std::vector<std::string> columns;
    std::vector<Cell> cells;
  };

  std::span<const Result> take(const Message& message, const ProcessOptions& options) {
    frame_.cells.clear();
    detail::for_each_field(message, [&](const char*, const auto& field) {
      frame_.cells.push_back(detail::cell_of(field));
    });
    return read(pipeline_->process(frame_, options), frame_);
  }

  std::span<const Result> read(const Results& results, const Frame& frame) {
    results_.resize(results.size());
    for (std::size_t row = 0; row < results_.size(); ++row) {
      detail::for_each_field(results_[row], [&](const char* name, auto& field) {
        try {
          detail::set_from_cell(field, name, results.cell(row, name, frame));
        } catch (const InputError& error) {
          throw UsageError(std::string{"a row left the pipeline, but does not fit Result: "} +
                           error.what());
        }
      });
    }
    return results_;
  }

  Pipeline* pipeline_;
  OneRow frame_;
  std::vector<Result> results_;
};

}  // namespace stillwell
