#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/column.hpp"
#include "stillwell/core/operator.hpp"
#include "stillwell/core/schema.hpp"

namespace stillwell {

namespace detail {

/// A key's place in the dense arrays of states.
using Slot = std::uint32_t;

/// A time zone.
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
  /// Stands in for `numbers` where the operator takes text too.
  const Scalar* scalars = nullptr;
  /// May be null unless the operator needs time.
  const Time* times = nullptr;
  /// The job's time zone, or null.
  const Zone* zone = nullptr;
  /// If not, each row gets the result that it would get as the next one, and no state changes.
  bool learns = true;
};

/// For each output column, an array of doubles or of flags. Among several, null means unwanted.
using BatchOutput = std::span<void* const>;

/// The results of a stage that does not give one for each row at once.
struct Emitted {
  explicit Emitted(std::span<const OutputColumn> outputs);

  [[nodiscard]] std::size_t size() const { return causes.size(); }
  void clear();

  /// For each result, the row of the batch that made it due.
  std::vector<std::uint32_t> causes;
  /// For each result of an operator, the time of the row that it answers.
  std::vector<Time> times;
  std::vector<OwnedColumn> columns;
};

/// Something that each key has one of, by slot. One thread at a time may use it.
class SlotArray {
 public:
  struct Plain {
    char* elements = nullptr;
    std::size_t size = 0;
  };

  virtual ~SlotArray() = default;

  /// New slots are as for a key that has seen no row, and so is one after `reset`.
  virtual void resize(std::size_t slots) = 0;
  virtual void reset(Slot slot) = 0;
  /// The array itself if its elements can be copied as bytes, and else a size of 0.
  [[nodiscard]] virtual Plain plain() { return {}; }
  /// Whether there is nothing to store, because `reset` would give the same.
  [[nodiscard]] virtual bool is_blank(Slot /*slot*/) const { return false; }
  virtual void save(Slot slot, OutputArchive& archive) const = 0;
  /// About how many bytes the element takes. Unless it is plain, its saved size gives a guess.
  [[nodiscard]] virtual std::size_t memory(Slot slot);
  /// Throws `StoreError` if the bytes are not valid.
  virtual void load(Slot slot, InputArchive& archive) = 0;

  /// `load`, from just these bytes.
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
  /// Takes the rows in order, and gives each one's result. Only for `EmitMode::Row`.
  virtual void update(const BatchInput& input, BatchOutput output);
  /// Takes the rows in order, and adds the results that become due. For any operator.
  virtual void feed(const BatchInput& input, Emitted& emitted);
  /// Adds the results of the rows that still wait.
  virtual void flush(Slot /*slot*/, Emitted& /*emitted*/) {}
  /// The newest time that the state has seen, or `kNoTime`.
  [[nodiscard]] virtual Time clock(Slot /*slot*/) const { return kNoTime; }
  /// The state's fields, then its derived values.
  [[nodiscard]] virtual Value show(Slot slot) const = 0;
  /// Merges a saved state into a slot's. Only if `Signature::check_merge` passes.
  virtual void merge(Slot /*slot*/, std::string_view /*saved*/) {}
  /// A list of numbers for each of the forecast's columns. Only if `check_horizon` passes.
  [[nodiscard]] virtual Value forecast(Slot /*slot*/, Extent /*horizon*/) const { return {}; }
  /// Another way in to the same states, or null if there can be none. Each may take rows on a
  /// thread of its own, as long as no two have the same slot and none resizes.
  [[nodiscard]] virtual std::unique_ptr<StateArray> share() { return nullptr; }
};

/// When a stage gives its results.
enum class EmitMode : std::uint8_t {
  /// One for each row, at once.
  Row,
  /// One for each row, in order, once later rows have come.
  LookAhead,
  /// Any number for each row, at once: a stateful map.
  Map,
};

/// Makes a state's bytes from those that an older version stored under its own schema.
using Upgrade =
    std::function<std::string(std::int64_t version, const Value& schema, std::string_view bytes)>;

/// Everything about a configured operator but its code.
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
  /// Whether a map has a handler for timers.
  bool has_timers = false;
  bool can_merge = false;
  bool can_forecast = false;
  bool fills_missing = false;
  bool steps_on_missing = false;
  /// The columns that its parameters name as its inputs, if they do, in the order that it takes
  /// them.
  std::vector<NamedInput> named_inputs{};
  /// The declaration, or for a chain each step's. A stateful map has none.
  std::vector<const OperatorInfo*> declared{};
  Upgrade upgrade{};

  [[nodiscard]] const std::string& name() const { return description["op"].as_string(); }
  /// What a saved state must agree in to be loaded.
  [[nodiscard]] Value identity() const;
  /// A stored description or identity, with each limit raised to this operator's if that is higher.
  [[nodiscard]] Value with_raised_limits(Value stored) const;
  /// Throws `UsageError` unless the operator can run on such rows.
  void check_call(std::size_t inputs, bool has_target, bool has_time) const;
  /// Throws `UsageError` unless the other's states can be merged into this one's.
  void check_merge(const Signature& other) const;
  /// Throws `UsageError` unless it can forecast so far.
  void check_horizon(Extent horizon) const;
};

}  // namespace detail

/// Any operator, by value. Copies share it.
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

  /// This operator with only the named output.
  [[nodiscard]] AnyOperator pick(std::string_view output) const;

  /// The bytes of the state of a key that has seen no row.
  [[nodiscard]] std::string initial_state() const;

  /// An array with one slot, which has the state in `bytes`. Throws `StoreError` if they are none.
  [[nodiscard]] std::unique_ptr<detail::StateArray> load_one(std::string_view bytes) const;

  /// Each step's first output feeds the next step. Throws `UsageError` if one cannot take it.
  static AnyOperator chain(const std::vector<AnyOperator>& steps);

  /// A state's bytes, wrapped with the operator's identity and a checksum.
  [[nodiscard]] std::string seal(std::string_view state) const;
  /// The state's bytes again. Throws `StoreError` if they are damaged or another operator's.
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

namespace detail {

/// From `static State upgrade(std::int64_t version, const Value& old)`, if the state has that.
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

}  // namespace stillwell
