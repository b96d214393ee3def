#pragma once

#include <optional>
#include <string>
#include <vector>

#include "state/runtime/pipeline_impl.hpp"

namespace stillwell::detail {

/// Feeds batches of input to the engine: converts their columns, rejects the bad rows, and passes
/// on the good ones in order. Frames and sources both go through it.
///
/// A subclass supplies the batches and takes the output: process.cpp for a frame, and run.cpp for a
/// source and a sink.
class Driver : public RowConsumer {
 public:
  void reject(const Fault& fault, std::uint64_t sequence) override;

 protected:
  /// `name` is what messages call the input. `without_rejects` says what a bad row does in a
  /// pipeline that has no rejects.
  Driver(PipelineImpl& pipeline, std::string name, OnFault without_rejects);

  /// Sets the rows to work on. `metadata` has their lines, origins and raw text, if those are
  /// known. With `stores_rows`, rows can be stored whole, to outlive their batch. Both arguments
  /// must stay valid until the next call.
  void set_input(const Frame& frame, const Rows& metadata, bool stores_rows);

  /// Processes `count` rows from `first` on, and returns the fault that stopped it, if any.
  /// `rows_done_` counts the rows that were consumed.
  std::optional<Fault> process_rows(std::size_t first, std::size_t count);

  [[nodiscard]] RowLocation locate(const Fault& fault, std::uint64_t sequence);
  /// Throws the error for a fault that has stopped the work.
  [[noreturn]] static void raise(const Fault& fault, const std::string& message);

  /// Makes the sinks part of the commit, if they are not yet. It is called before any write.
  virtual void attach_sinks() = 0;
  /// If an earlier call has processed this row of the frame, repeats its output and returns true.
  virtual bool answer_duplicate(std::size_t /*row*/) { return false; }
  /// The first such row in the range, or `end`.
  virtual std::size_t find_duplicate(std::size_t /*begin*/, std::size_t end) { return end; }

  PipelineImpl* pipeline_;
  WorkingState* working_;
  OnFault on_fault_;
  /// The batch that the engine is working on, and the frame's row at which it starts.
  InputBatch input_;
  std::size_t first_row_ = 0;
  std::size_t rows_done_ = 0;
  /// Whether `input_` is to have the cells of every column, and not only those that stages read.
  bool needs_cells_ = false;
  /// The origin of rows that name none.
  Origin default_origin_;

 private:
  [[nodiscard]] const Origin& origin_of(std::size_t row) const;

  const Frame* frame_ = nullptr;
  const Rows* metadata_ = nullptr;
  std::vector<Column> cells_;
  std::vector<const RowSchema*> schemas_;
};

/// Processes a frame, if there is one, and then flushes keys, if that is requested.
Results process(PipelineImpl& pipeline, const Frame* frame, const ProcessOptions& options,
                const std::optional<FlushRequest>& flush);

/// Implements `Pipeline::run`, with a route for each sink.
void run(PipelineImpl& pipeline, Source& source, std::span<Sink* const> sinks,
         std::span<const Plan::Route> routes, const RunOptions& options);

}  // namespace stillwell::detail
