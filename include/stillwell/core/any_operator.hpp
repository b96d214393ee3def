#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/operator.hpp"

namespace stillwell {

/// A key's place in the dense arrays of states.
using Slot = std::uint32_t;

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
  /// If given, set to 1 for each row that is older than its state's clock.
  std::uint8_t* stepped_back = nullptr;
};

/// For each output column, an array of doubles or of flags. Among several, null means unwanted.
using BatchOutput = std::span<void* const>;

/// One operator's states, by slot. The type is erased here, so a batch costs one virtual call.
/// One thread at a time may use it.
class StateArray {
 public:
  virtual ~StateArray() = default;

  /// New slots get the initial state.
  virtual void resize(std::size_t slots) = 0;
  /// Takes the rows in order.
  virtual void update(const BatchInput& input, BatchOutput output) = 0;
  virtual void save(Slot slot, OutputArchive& archive) const = 0;
  /// Throws `StoreError` if the bytes are not a valid state.
  virtual void load(Slot slot, InputArchive& archive) = 0;
  /// The state's fields, then its derived values.
  [[nodiscard]] virtual Value show(Slot slot) const = 0;
};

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

  [[nodiscard]] const std::string& name() const { return description["op"].as_string(); }
  /// What a saved state must agree in to be loaded.
  [[nodiscard]] Value identity() const;
  /// Throws `UsageError` unless the operator can run on such rows.
  void check_call(std::size_t inputs, bool has_target, bool has_time) const;
};

/// Any operator, by value. Copies share it.
class AnyOperator {
 public:
  using Factory = std::function<std::unique_ptr<StateArray>()>;

  AnyOperator(Signature signature, Factory make_states);
  template <RowOperator Op>
  AnyOperator(const Op& op) : AnyOperator(erase_operator(op)) {}

  [[nodiscard]] const Signature& signature() const { return shared_->signature; }
  /// An array with no slots. It keeps the operator alive.
  [[nodiscard]] std::unique_ptr<StateArray> make_states() const { return shared_->make_states(); }

  /// This operator with only the named output.
  [[nodiscard]] AnyOperator pick(std::string_view output) const;

  /// Each step's first output feeds the next step. Throws `UsageError` if one cannot take it.
  static AnyOperator chain(const std::vector<AnyOperator>& steps);

  /// A state's bytes, wrapped with the operator's identity and a checksum.
  [[nodiscard]] std::string seal(std::string_view state) const;
  /// The state's bytes again. Throws `StoreError` if they are damaged or another operator's.
  [[nodiscard]] std::string unseal(std::string_view sealed) const;

 private:
  struct Shared {
    Signature signature;
    Factory make_states;
    /// A chain's steps, so that chains of chains are flat.
    std::vector<AnyOperator> steps;
  };

  AnyOperator(Signature signature, Factory make_states, std::vector<AnyOperator> steps);

  std::shared_ptr<const Shared> shared_;
};

namespace detail {

/// The field names of a chain's state: its steps' names, numbered from 2 where they repeat.
std::vector<std::string> step_names(const std::vector<std::string>& operators);

/// Throws `UsageError` unless an operator can take the one number that a chain passes on.
void check_chain_step(const std::string& name, InputKind input, Arity arity);

}  // namespace detail

}  // namespace stillwell
