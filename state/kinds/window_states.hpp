#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "state/kinds/window_grid.hpp"
#include "stillwell/state/window.hpp"

namespace stillwell::detail {

/// A validated `Window`: the `Signature::definition` of a window.
struct WindowDefinition : Window {
  /// Set for tumbling and hopping windows.
  std::optional<Period> step{};
  Period length{};
  /// The stage's `by` columns that earlier stages add. They lead the window's own outputs.
  std::vector<OutputColumn> carried{};

  /// Whether the time at which a window closes depends on its key's rows.
  [[nodiscard]] bool waits_for_rows() const;
};

/// An aggregate that accumulates over the intervals between its values, which may cross windows.
struct SplitAggregate {
  /// The steps of a chain that make those values. They have one state for all of a key's windows.
  std::optional<AnyOperator> lead;
  /// The other steps, of which the first has an `Interpolation`.
  AnyOperator rest;
  Interpolation signal;
};

/// Empty for any other aggregate.
std::optional<SplitAggregate> split_of(const Stage& aggregate);

inline const WindowDefinition& window_of(const AnyOperator& op) {
  return *static_cast<const WindowDefinition*>(op.signature().definition.get());
}

AnyOperator make_window(WindowDefinition definition);

/// The open windows of each key. An open window is a *pane*: a slot in each aggregate's states. So
/// memory follows the open windows, and an aggregate runs over a batch as any stage does.
class WindowStates final : public StateArray {
 public:
  using PaneId = Slot;
  static constexpr PaneId kNone = ~PaneId{0};

  struct Pane {
    Time start;
    Time end;
    bool late = false;
    /// The key's open windows are a list, in order of time.
    PaneId previous = kNone;
    PaneId next = kNone;

    [[nodiscard]] bool contains(Time time) const { return start <= time && time < end; }
  };

  struct Key {
    /// The latest end of a window that was emitted.
    Time closed_until = kNoTime;
    PaneId first = kNone;
    PaneId last = kNone;
  };

  /// `schema` is the window's.
  WindowStates(const WindowDefinition& definition, Value schema);

  Key& key(Slot slot) { return keys_[slot]; }
  Pane& pane(PaneId id) { return panes_[id]; }
  /// The values that a `SplitAggregate` accumulates, for rows whose slots are keys. They are valid
  /// until the next call.
  const double* signal(std::size_t index, const BatchInput& input);
  /// The key's latest value for a `SplitAggregate`. It outlives the panes.
  Measurement& latest(std::size_t index, Slot slot) { return aggregates_[index].latest[slot]; }
  /// Resets the key's leads, and forgets its latest values unless an open pane may wait on them.
  void restart_signals(Slot slot);
  /// Opens a window after the pane `previous`, or at the front if that is `kNone`.
  PaneId open(Slot slot, PaneId previous, const Pane& window);
  /// Unlinks a key's first window. Its results stay readable until `release`.
  PaneId close_first(Slot slot);
  void release(PaneId id);

  /// Runs an aggregate over rows whose slots are panes, and keeps its latest results.
  void aggregate(std::size_t index, const BatchInput& input);
  /// Appends the results of these panes to one column for each aggregate's output.
  void append_results(std::span<const PaneId> panes, std::span<OwnedColumn> columns) const;

  void resize(std::size_t slots) override;
  void reset(Slot slot) override;
  [[nodiscard]] bool is_blank(Slot slot) const override;
  void save(Slot slot, OutputArchive& archive) const override;
  void load(Slot slot, InputArchive& archive) override;
  [[nodiscard]] Value show(Slot slot) const override;

 private:
  /// The last value of one output that was not missing, for each pane.
  struct Result {
    OutputColumn column;
    double initial;
    LargeVector<double> numbers{};
    /// Takes precedence where it is not empty. It is allocated at the first text.
    std::vector<std::string> texts{};

    void keep(const Column& outputs, const PaneId* panes);
    void set_text(PaneId id, std::string_view text);
    [[nodiscard]] Cell cell(PaneId id) const;
  };

  struct Aggregate {
    std::unique_ptr<StateArray> states;
    std::vector<OwnedColumn> outputs{};
    std::size_t first_result = 0;
    bool is_split = false;
    /// For each key, if `is_split`.
    LargeVector<Measurement> latest{};
    /// The states of `SplitAggregate::lead`, or null, with their outputs and a new state's bytes.
    std::unique_ptr<StateArray> lead{};
    std::vector<OwnedColumn> lead_outputs{};
    std::string lead_initial{};
  };

  Value schema_;
  LargeVector<Key> keys_;
  LargeVector<Pane> panes_;
  std::vector<PaneId> free_;
  std::vector<Aggregate> aggregates_;
  std::vector<Result> results_;
  std::vector<double> numbers_;
};

/// Whether a window keeps a text beside the number for this output of an aggregate.
inline bool may_be_text(const OutputColumn& output) {
  return output.passes_values || output.type > OutputType::Flag;
}

}  // namespace stillwell::detail
