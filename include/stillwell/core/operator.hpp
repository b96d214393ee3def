#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "stillwell/core/archive.hpp"
#include "stillwell/core/declaration.hpp"
#include "stillwell/core/error.hpp"
#include "stillwell/core/inputs.hpp"
#include "stillwell/core/outputs.hpp"

namespace stillwell {

namespace detail {

template <class Op, class State, class... Rest>
concept HasUpdate = requires(Op& op, State&& state, const typename Op::Input& input, Rest... rest) {
  op.update(std::forward<State>(state), input, rest...);
};

template <class Op, class State>
concept HasAnyUpdate = HasUpdate<Op, State> || HasUpdate<Op, State, Time> ||
                       HasUpdate<Op, State, Time, void (*)(const typename Op::Output&, Time)>;

/// Turns the usual mistakes in writing an operator into one compiler message each.
template <class Op>
consteval bool is_well_defined() {
  using State = typename Op::State;
  constexpr bool kListsFields = HasFields<State>;  // A bool keeps the diagnostic short.
  static_assert(kListsFields,
                "an operator's State must list its fields, as in STILLWELL_FIELDS(sum, count)");
  static_assert(HasAnyUpdate<const Op, State&> || !HasAnyUpdate<Op, State&>,
                "an operator's update must be const, because all keys share the operator. Keep "
                "whatever changes in its State");
  static_assert(std::is_empty_v<State> || !HasAnyUpdate<const Op, State>,
                "an operator's update must take its state as State&, or its changes are lost");
  return true;
}

}  // namespace detail

/// An operator is an immutable set of validated parameters, shared by all keys and threads. Each
/// key owns a plain `State`. This concept covers both row operators and look-ahead operators.
/// `OperatorBase` documents the contract of each member and provides a default.
template <class Op>
concept Operator =
    std::copyable<typename Op::State> && requires(const Op op, const typename Op::State state) {
      typename Op::Input;
      typename Op::Output;
      { op.initial() } -> std::same_as<typename Op::State>;
      { op.missing() } -> std::same_as<typename Op::Output>;
      { op.arity() } -> std::same_as<Arity>;
      { op.needs_time() } -> std::same_as<bool>;
      { op.looks_ahead() } -> std::same_as<bool>;
      { op.clock(state) } -> std::same_as<Time>;
      { op.derived(state) } -> std::same_as<Value>;
      op.check(state);
    } && detail::is_well_defined<Op>();

/// An operator that returns each row's result immediately: `Output update(State&, Input[, Time])`.
///
/// The result depends only on the parameters, the state's listed fields and the row. Unless the
/// operator sets `kStepsOnMissing`, an `update` that takes a double never sees a missing value, and
/// any other `update` must leave the state unchanged when its whole input is missing. The caller
/// checks the number of inputs against `arity`.
///
/// An operator that follows local time may have `change_clocks(State&, Duration change)`. A job
/// with a `timezone` calls it before each row, with the UTC offset's increase since the state's
/// `clock`.
///
/// An operator that accumulates over the intervals between rows may have `interpolation()`. A
/// window then splits the intervals that cross its edges. See `detail::Interpolation`.
template <class Op>
concept RowOperator =
    Operator<Op> &&
    (requires(Op op, typename Op::State state, typename Op::Input input) {
      { op.update(state, input) } -> std::same_as<typename Op::Output>;
    } || requires(Op op, typename Op::State state, typename Op::Input input) {
      { op.update(state, input, Time{}) } -> std::same_as<typename Op::Output>;
    });

/// An operator that waits for later rows, with `update(State&, Input, Time, emit)` and
/// `flush(State&, emit)`. Each calls `emit(output, time)` for the results that become ready.
///
/// Every row gets one result, in order, with its own time. `update` sees missing rows, which affect
/// no other result. `flush` emits all pending results and ends a window's segment. See `Waiting`.
template <class Op>
concept LookAheadOperator =
    Operator<Op> && requires(const Op op, typename Op::State state, typename Op::Input input,
                             void (*emit)(const typename Op::Output&, Time)) {
      op.update(state, input, Time{}, emit);
      op.flush(state, emit);
    };

/// An operator with a name and parameters of its own, as opposed to one composed of others.
template <class Op>
concept DeclaredOperator = Operator<Op> && requires(const Op op) {
  { Op::declaration() } -> std::same_as<const Declaration<typename Op::Params>&>;
  { op.params() } -> std::same_as<const typename Op::Params&>;
};

/// An operator with `merge(State& into, const State& other)`, which gives the state of one run over
/// both inputs in order, up to rounding or sketch error. The initial state is a two-sided identity.
template <class Op>
concept Mergeable = Operator<Op> && requires(const Op op, typename Op::State state) {
  op.merge(state, std::as_const(state));
  { op.can_merge() } -> std::same_as<bool>;
};

/// An operator with `std::vector<Forecast> forecast(const State&, Extent horizon)`, where
/// `Forecast` is any output type. If the operator needs time, the horizon is a duration after the
/// last row and there is one result. Otherwise there is one result for each of the next `horizon`
/// rows. It may also have `forecast_variance`, with the same arguments, which gives the variance of
/// the reading for each result.
template <class Op>
concept Forecaster = Operator<Op> && requires(const Op op, const typename Op::State state) {
  op.forecast(state, Extent{}).front();
};

/// A `RowOperator` with a batch kernel for untimed rows of one key: `update_many(State&,
/// std::span<const double>, Output* results)`, where `Output` is a double or a flag. The kernel
/// must give the results and state of `update`, bit for bit.
///
/// A kernel that returns nothing never sees a missing value. One that returns a `std::size_t` saves
/// a pass over memory by finding them itself: it stops at the first, and returns the rows done.
template <class Op>
concept ArrayOperator = RowOperator<Op> && requires(const Op op, typename Op::State state) {
  op.update_many(state, std::span<const double>{}, static_cast<typename Op::Output*>(nullptr));
};

/// Applies an operator to one row. All code that runs operators calls this function.
template <RowOperator Op>
typename Op::Output step(const Op& op, typename Op::State& state, const typename Op::Input& input,
                         Time time) {
  if constexpr (std::same_as<typename Op::Input, double> && DeclaredOperator<Op>) {
    if (!Op::kStepsOnMissing && is_missing(input)) [[unlikely]] {
      return op.missing();
    }
  }
  if constexpr (requires { op.update(state, input, time); }) {
    return op.update(state, input, time);
  } else if constexpr (requires { op.update(state, input); }) {
    return op.update(state, input);
  } else {
    return op.missing();  // `update` is not const, and `is_well_defined` has said so.
  }
}

/// `step` for a row or look-ahead operator. Calls `emit(output, time)` for each ready result.
template <Operator Op, class Emit>
void step(const Op& op, typename Op::State& state, const typename Op::Input& input, Time time,
          const Emit& emit) {
  if constexpr (LookAheadOperator<Op>) {
    op.update(state, input, time, emit);
  } else {
    emit(step(op, state, input, time), time);
  }
}

/// For `check` and `rebuild`: throws `StoreError` unless the invariant holds.
inline void require(bool holds, const char* invariant) {
  if (!holds) throw StoreError(std::string("invalid state: ") + invariant);
}

template <Operator Op>
class Picked;

/// The base class of operators. `Op` overrides a default by hiding the member.
template <class Op, class ParamsType, bool kIsBuiltIn = false>
class OperatorBase {
 public:
  using Params = ParamsType;
  using Input = double;
  using Output = double;

  /// Whether a row with no reading is still a time step, as it is for a filter or a forecaster.
  /// `update` is then given missing inputs too, and outputs its prediction.
  static constexpr bool kStepsOnMissing = false;

  static constexpr detail::TextUse kTextUse = detail::TextUse::None;

  /// Must be true if `Output` has `Labels` or an `OptionalText`.
  static constexpr bool kGivesTexts = false;

  [[nodiscard]] const Params& params() const { return params_; }

  /// The state of a key that has seen no row.
  [[nodiscard]] auto initial() const { return typename Op::State{}; }

  /// The output for a missing input. It has as many columns as every other output.
  [[nodiscard]] auto missing() const {
    if constexpr (std::same_as<typename Op::Output, double>) {
      return kMissing;
    } else {
      return typename Op::Output{};
    }
  }

  [[nodiscard]] Arity arity() const { return {}; }

  /// Whether, with these parameters, every row must have a time.
  [[nodiscard]] bool needs_time() const { return false; }

  /// Whether, with these parameters, results wait for later rows. A `RowOperator` that returns true
  /// must define `LookAhead`: the type that implements this mode, built from the same parameters.
  [[nodiscard]] bool looks_ahead() const { return LookAheadOperator<Op>; }

  /// Whether `merge`, if defined, is valid with these parameters.
  [[nodiscard]] bool can_merge() const { return true; }

  /// Whether missing rows get a value. The state may count them, but they affect no other result.
  [[nodiscard]] bool fills_missing() const { return false; }

  /// The newest time that a state has seen. Streams and pipelines reject an older row as late. If
  /// `update` is called with an older row anyway, it must treat the row as arriving at this time.
  template <class State>
  [[nodiscard]] Time clock(const State& /*state*/) const {
    return kNoTime;
  }

  /// Read-only values to show beside a state's fields, as an object.
  template <class State>
  [[nodiscard]] Value derived(const State& /*state*/) const {
    return Value::object({});
  }

  /// Validates every loaded state, and throws (through `require`) if it is unsafe for `update`. It
  /// must accept every state that `update` can produce.
  template <class State>
  void check(const State& /*state*/) const {}

  /// This operator with only the named output.
  [[nodiscard]] auto pick(std::string_view output) const {
    return Picked<Op>(static_cast<const Op&>(*this), output);
  }

 protected:
  /// Throws `UsageError` if a parameter is out of its declared range.
  explicit OperatorBase(Params params) : params_(Op::declaration().checked(std::move(params))) {}

  /// Throws `UsageError`, for constraints that involve several parameters.
  [[noreturn]] static void refuse(const std::string& reason) {
    Op::declaration().info().refuse(reason);
  }

 private:
  Params params_;
};

namespace detail {

inline bool has_missing(std::span<const double> inputs) {
  // Only an exponent of all ones carries into the sign. That needs no branch, and is vectorised.
  constexpr std::uint64_t kExponent = std::uint64_t{0x7FF} << 52;
  std::uint64_t carries = 0;
  for (const double x : inputs) {
    carries |= (std::bit_cast<std::uint64_t>(x) & kExponent) + (std::uint64_t{1} << 52);
  }
  return carries >> 63 != 0;
}

/// Replaces a full ring's items with the last of `xs`, which the older ones precede in memory.
template <class AnyRing, class T>
void slide_ring(AnyRing& ring, std::span<const T> xs) {
  const std::size_t size = ring.size();
  std::copy_n(xs.data() + xs.size() - size, size, ring.assign(size).begin());
}

/// `step` for each of one key's rows. `present` is scratch.
template <ArrayOperator Op>
void step_many(const Op& op, typename Op::State& state, std::span<const double> inputs,
               typename Op::Output* results, std::vector<double>& present) {
  if constexpr (!std::is_void_v<decltype(op.update_many(state, inputs, results))>) {
    const std::size_t done = op.update_many(state, inputs, results);
    if (done == inputs.size()) return;
    inputs = inputs.subspan(done);
    results += done;
  } else if (!has_missing(inputs)) {
    op.update_many(state, inputs, results);
    return;
  }
  present.clear();
  for (const double x : inputs) {
    if (!is_missing(x)) present.push_back(x);
  }
  op.update_many(state, present, results);
  for (std::size_t row = inputs.size(), left = present.size(); row-- > 0;) {
    results[row] = is_missing(inputs[row]) ? op.missing() : results[--left];
  }
}

/// Returns what `step` would, without changing the caller's state.
template <RowOperator Op>
typename Op::Output peek(const Op& op, typename Op::State state, const typename Op::Input& input,
                         Time time) {
  return step(op, state, input, time);
}

/// Emits a look-ahead operator's pending results. Does nothing for a row operator.
template <Operator Op, class Emit>
void flush_state(const Op& op, typename Op::State& state, const Emit& emit) {
  if constexpr (LookAheadOperator<Op>) op.flush(state, emit);
}

/// Throws `InputError` for a row that is older than the newest row a standalone operator has seen.
[[noreturn]] void throw_late_row(Time time, Time newest);

/// The base of the operators that Stillwell ships. Their batch loops are compiled in the library,
/// and not again in each program that puts one in a pipeline.
template <class Op, class Params>
using BuiltIn = OperatorBase<Op, Params, true>;

}  // namespace detail

}  // namespace stillwell
