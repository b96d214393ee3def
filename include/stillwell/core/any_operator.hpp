#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/column.hpp"
#include "stillwell/core/interpolation.hpp"
#include "stillwell/core/operator.hpp"
#include "stillwell/core/schema.hpp"

namespace stillwell {

class AnyOperator;

namespace detail {

/// A key's index in the dense state arrays.
using Slot = std::uint32_t;

class Zone {
 public:
  virtual ~Zone() = default;

  /// How far the zone's clocks are ahead of UTC at `time`.
  [[nodiscard]] virtual Duration offset(Time time) const = 0;
};

/// One batch of an operator's input, as columns of `rows` cells.
struct BatchInput {
  std::size_t rows = 0;
  /// Each row's state. Null means slot 0 for every row.
  const Slot* slots = nullptr;
  /// The input columns, and last the target if the operator takes one.
  std::span<const double* const> numbers{};
  /// Replaces `numbers` for an operator that also accepts text.
  const Scalar* scalars = nullptr;
  /// May be null unless the operator needs time.
  const Time* times = nullptr;
  /// The job's time zone, or null.
  const Zone* zone = nullptr;
  /// If false, each row is only predicted, as if it were the next row, and no state changes.
  bool learns = true;
  /// Replaces `numbers` and `scalars` in a stage whose signature has `input_kinds`.
  std::span<const Column> columns{};
  /// If not null, a model adds the number of labels that match no row.
  std::uint64_t* unmatched = nullptr;
};

/// One array of doubles or flags per output column. With several columns, null skips a column.
using BatchOutput = std::span<void* const>;

/// The results of a stage that does not return exactly one result per row immediately.
struct Emitted {
  explicit Emitted(std::span<const OutputColumn> outputs);

  [[nodiscard]] std::size_t size() const { return causes.size(); }
  void clear();

  /// For each result, the batch row that triggered it.
  std::vector<std::uint32_t> causes;
  /// For each result of an operator, the time of the row that it belongs to.
  std::vector<Time> times;
  std::vector<OwnedColumn> columns;
};

/// A per-key array, indexed by slot. Not thread-safe.
class SlotArray {
 public:
  struct Plain {
    char* elements = nullptr;
    std::size_t size = 0;
  };

  virtual ~SlotArray() = default;

  /// New slots and reset slots hold the value for a key that has seen no rows.
  virtual void resize(std::size_t slots) = 0;
  virtual void reset(Slot slot) = 0;
  /// The raw storage if the elements are trivially copyable, and otherwise an element size of 0.
  [[nodiscard]] virtual Plain plain() { return {}; }
  /// Whether the element equals its reset value, and so need not be stored.
  [[nodiscard]] virtual bool is_blank(Slot /*slot*/) const { return false; }
  virtual void save(Slot slot, OutputArchive& archive) const = 0;
  /// The element's approximate size in memory, estimated from its saved size unless it is plain.
  [[nodiscard]] virtual std::size_t memory(Slot slot);
  /// Throws `StoreError` if the bytes are not valid.
  virtual void load(Slot slot, InputArchive& archive) = 0;

  /// Like `load`, but the element must consume all of `bytes`.
  void load_bytes(Slot slot, std::string_view bytes);

 protected:
  template <class T>
  static Plain plain_of(LargeVector<T>& array) {
    if (!std::is_trivially_copyable_v<T>) return {};
    return {reinterpret_cast<char*>(array.data()), sizeof(T)};
  }
};

/// One operator's states. The type is erased here, so a batch costs one virtual call.
class StateArray : public SlotArray {
 public:
  /// Processes the rows in order and writes one result per row. Only for `EmitMode::Row`.
  virtual void update(const BatchInput& input, BatchOutput output);
  /// The number of rows that `update` is fastest with, or 0 if a long batch gains nothing.
  [[nodiscard]] virtual std::size_t best_rows() const { return 0; }
  /// Like `update`, but replaces the contents of the columns, which may then hold any type.
  virtual void compute(const BatchInput& input, std::span<OwnedColumn> outputs);
  /// Processes the rows in order and appends the results that become ready. For any operator.
  virtual void feed(const BatchInput& input, Emitted& emitted);
  /// Appends the results of all pending rows.
  virtual void flush(Slot /*slot*/, Emitted& /*emitted*/) {}
  /// The newest time that the state has seen, or `kNoTime`.
  [[nodiscard]] virtual Time clock(Slot /*slot*/) const { return kNoTime; }
  /// For a row operator that `has_timers`: drops what it keeps only until `time` or earlier.
  /// Returns when it next has something to drop, or `kNoTime`.
  virtual Time forget_until(Slot /*slot*/, Time /*time*/) { return kNoTime; }
  /// The state's fields, then its derived values.
  [[nodiscard]] virtual Value show(Slot slot) const = 0;
  /// Merges a saved state into a slot's. Only if `Signature::check_merge` passes.
  virtual void merge(Slot /*slot*/, std::string_view /*saved*/) {}
  /// A list of numbers for each of the forecast's columns. Only if `check_horizon` passes.
  [[nodiscard]] virtual Value forecast(Slot /*slot*/, Extent /*horizon*/) const { return {}; }
  /// Returns another handle to the same states, or null if unsupported. Handles may process rows on
  /// separate threads, provided that they use disjoint slots and none resizes.
  [[nodiscard]] virtual std::unique_ptr<StateArray> share() { return nullptr; }
};

enum class EmitMode : std::uint8_t {
  /// One result per row, immediately.
  Row,
  /// One result per row, in order, after later rows have arrived.
  LookAhead,
  /// Any number of results per row, immediately: a stateful map.
  Map,
  /// One result per window of rows, in place of the rows.
  Window,
  /// One result per row, immediately, and one more for each silence.
  Silence,
  /// One result per row, from a table that rows do not change.
  Lookup,
};

/// Converts a state stored by an older version, under that version's schema, to the current format.
using Upgrade =
    std::function<std::string(std::int64_t version, const Value& schema, std::string_view bytes)>;

/// The metadata of a configured operator.
struct Signature {
  /// The job-file form, from which a `Catalogue` can make the operator again.
  Value description;
  Value schema;
  /// A number, or for a chain a list of them.
  Value state_version;
  InputKind input = InputKind::Number;
  Arity arity{};
  bool needs_time = false;
  std::vector<OutputColumn> outputs{};
  EmitMode emit_mode = EmitMode::Row;
  bool has_timers = false;
  bool can_merge = false;
  bool can_forecast = false;
  bool fills_missing = false;
  bool steps_on_missing = false;
  TextUse text_use = TextUse::None;
  /// The input columns that the parameters name, if any, in input order.
  std::vector<NamedInput> named_inputs{};
  /// Columns that stand for parameters, such as a level. They follow a stage's own inputs, and
  /// count in `arity`.
  std::vector<std::string> parameter_inputs{};
  /// How many of the last inputs are categories or ids, of any type. If there are any, all inputs
  /// and the target are passed in `BatchInput::columns`.
  std::size_t identifier_inputs = 0;
  /// If not empty, how a stage reads each input. It then passes them in `BatchInput::columns`.
  std::vector<InputKind> input_kinds{};
  /// The declaration, or for a chain each step's. A stateful map has none.
  std::vector<const OperatorInfo*> declared{};
  Upgrade upgrade{};
  /// If set, returns the operator to use in a stage whose inputs have these roles.
  std::function<AnyOperator(std::span<const ColumnRole>)> specialise{};
  /// What a window or a lookup is made of. Its type depends on `emit_mode`.
  std::shared_ptr<const void> definition{};
  /// Set if the operator, or a chain's first step, accumulates over the intervals between rows.
  std::optional<Interpolation> interpolation{};
  /// Whether a stage reads the input as `InputKind::Label`.
  bool reads_labels = false;
  /// Whether the result for no values is 0, and not missing.
  bool is_count = false;

  [[nodiscard]] const std::string& name() const { return description["op"].as_string(); }
  /// The declaration of the operator that takes the inputs, or null.
  [[nodiscard]] const OperatorInfo* first_declared() const {
    return declared.empty() ? nullptr : declared.front();
  }
  /// Whether a stage must name input columns.
  [[nodiscard]] bool needs_inputs() const {
    const OperatorInfo* const info = first_declared();
    return named_inputs.empty() && arity.least > parameter_inputs.size() &&
           (info == nullptr || info->inputs.empty());
  }
  /// The properties that a saved state must match to be loaded.
  [[nodiscard]] Value identity() const;
  /// A stored description or identity, with each limit raised to this operator's if that is higher.
  [[nodiscard]] Value with_raised_limits(Value stored) const;
  /// Throws `UsageError` unless the operator accepts rows of this form.
  void check_call(std::size_t inputs, bool has_target, bool has_time) const;
  /// Throws `UsageError` unless the other's states can be merged into this one's.
  void check_merge(const Signature& other) const;
  /// Throws `UsageError` unless the operator can forecast to `horizon`.
  void check_horizon(Extent horizon) const;
};

/// Wraps `static State upgrade(std::int64_t version, const Value& old)`, if `State` defines it.
template <class State>
Upgrade upgrade_of() {
  if constexpr (requires { State::upgrade(std::int64_t{}, Value{}); }) {
    return [](std::int64_t version, const Value& schema, std::string_view bytes) {
      const State state = State::upgrade(version, decode_fields(schema, bytes));
      OutputArchive archive;
      archive(state);
      return std::string{archive.bytes.view()};
    };
  } else {
    return {};
  }
}

/// The field names of a chain's state: its steps' names, numbered from 2 where they repeat.
std::vector<std::string> step_names(const std::vector<std::string>& operators);

/// Throws `UsageError` unless an operator can take the one number that a chain passes on.
void check_chain_step(const std::string& name, InputKind input, Arity arity);

}  // namespace detail

/// A type-erased operator. Copies share the underlying operator.
class AnyOperator {
 public:
  using Factory = std::function<std::unique_ptr<detail::StateArray>()>;

  AnyOperator(detail::Signature signature, Factory make_states);
  template <Operator Op>
  AnyOperator(const Op& op) : AnyOperator(erase_operator(op)) {}

  [[nodiscard]] const detail::Signature& signature() const { return shared_->signature; }
  /// An array with no slots. It keeps the operator alive.
  [[nodiscard]] std::unique_ptr<detail::StateArray> make_states() const {
    return shared_->make_states();
  }

  /// The steps of a chain. Empty for any other operator.
  [[nodiscard]] const std::vector<AnyOperator>& steps() const { return shared_->steps; }

  /// This operator with only the named output.
  [[nodiscard]] AnyOperator pick(std::string_view output) const;

  /// The bytes of the state of a key that has seen no row.
  [[nodiscard]] std::string initial_state() const;

  /// Loads `bytes` into a new array of one slot. Throws `StoreError` if they are not a valid state.
  [[nodiscard]] std::unique_ptr<detail::StateArray> load_one(std::string_view bytes) const;

  /// Feeds each step's first output to the next. Throws `UsageError` if a step cannot accept it.
  static AnyOperator chain(const std::vector<AnyOperator>& steps);

  /// A state's bytes, wrapped with the operator's identity and a checksum.
  [[nodiscard]] std::string seal(std::string_view state) const;
  /// The inverse of `seal`. Throws `StoreError` if the bytes are corrupt or another operator's.
  [[nodiscard]] std::string unseal(std::string_view sealed) const;

 private:
  struct Shared {
    detail::Signature signature;
    Factory make_states;
    /// A chain's steps, so that chains of chains are flat.
    std::vector<AnyOperator> steps;
  };

  AnyOperator(detail::Signature signature, Factory make_states, std::vector<AnyOperator> steps);

  std::shared_ptr<const Shared> shared_;
};

}  // namespace stillwell
