#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/core/buffer.hpp"
#include "stillwell/core/feed_many.hpp"
#include "stillwell/core/schema.hpp"
#include "stillwell/core/slot_groups.hpp"

namespace stillwell {

namespace detail {

/// `State` is the operator's, or extends it.
template <DeclaredOperator Op, class State>
Value show_state(const Op& op, const State& state) {
  static const Value schema = schema_of<State>();
  OutputArchive archive;
  archive(state);
  Value shown = decode_fields(schema, archive.bytes.view());
  const Value derived = op.derived(state);
  for (const auto& [name, value] : derived.as_object()) shown.set(name, value);
  return shown;
}

/// Reads and validates a state. Throws `StoreError` if it is invalid for the operator.
template <Operator Op>
typename Op::State load_state(const Op& op, InputArchive& archive) {
  typename Op::State state;
  archive(state);
  op.check(state);
  return state;
}

/// Transposes row-major numbers into an object with one list per column.
Value by_column(const std::vector<OutputColumn>& columns, const std::vector<double>& numbers);

template <class Op, class Params, bool kIsBuiltIn>
void is_default_member(bool (OperatorBase<Op, Params, kIsBuiltIn>::*member)() const);

/// False if an operator inherits `OperatorBase::needs_time`, so that no timed loop is compiled.
template <class Op>
inline constexpr bool kMayNeedTime = !requires { is_default_member<Op>(&Op::needs_time); };

/// Throws `InputError` for a text that a step of a chain would have to pass on.
[[noreturn]] void throw_text_in_chain(std::string_view text);

inline Cell output_cell(double x) { return x; }
inline Cell output_cell(Flag flag) {
  return flag.missing() ? Cell{} : Cell{static_cast<bool>(flag)};
}
inline Cell output_cell(std::string_view text) { return text.empty() ? Cell{} : Cell{text}; }
inline Cell output_cell(const Scalar& x) { return x.text.empty() ? Cell{x.number} : Cell{x.text}; }

/// An operator with a batch kernel for one key's untimed rows, which has several inputs or outputs,
/// all of them numbers. The kernel sees missing values too, and must give the bits of `update`.
template <class Op>
concept ColumnsOperator = requires(const Op op, typename Op::State state, BatchInput input) {
  op.update_columns(state, input, BatchOutput{});
};

/// The loop that runs an operator over a batch, with its `update` inlined.
template <Operator Op>
class TypedStateArray final : public StateArray {
  using State = typename Op::State;
  using Input = typename Op::Input;
  using Output = typename Op::Output;

 public:
  explicit TypedStateArray(std::shared_ptr<const Op> op) : op_(std::move(op)) {}

  void resize(std::size_t slots) override {
    const std::size_t before = states_->size();
    if (slots == before) return;
    make_room(*states_, slots);
    // Moving such states is slow, and capacity that is never touched costs no memory.
    if (!std::is_trivially_copyable_v<State> && slots > states_->capacity()) {
      states_->reserve(std::max(slots, 4 * before));
    }
    states_->resize(slots, op_->initial());
    if constexpr (requires { op_->borrow(states_->front(), *slab_); }) {
      for (std::size_t i = before; i < slots; ++i) op_->borrow((*states_)[i], *slab_);
    }
  }

  [[nodiscard]] std::unique_ptr<StateArray> share() override {
    return std::make_unique<TypedStateArray>(*this);
  }

  [[nodiscard]] Plain plain() override { return plain_of(*states_); }
  [[nodiscard]] std::size_t memory(Slot slot) override {
    return std::max(StateArray::memory(slot), sizeof(State) + (slab_->taken() / states_->size()));
  }
  void reset(Slot slot) override { (*states_)[slot] = op_->initial(); }

  void update(const BatchInput& input, BatchOutput output) override {
    if constexpr (!std::same_as<Input, double>) row_.resize(input.numbers.size());
    if constexpr (LookAheadOperator<Op>) {
      StateArray::update(input, output);
    } else if (!input.learns) {
      predict(input, output);
    } else if (!run_by_key(input, output)) {
      run_rows(input, output, 0);
    }
  }

  [[nodiscard]] std::size_t best_rows() const override {
    return kGroupsRows ? SlotGroups::best_rows(states_->size()) : 0;
  }

  void compute(const BatchInput& input, std::span<OwnedColumn> outputs) override {
    if constexpr (Op::kGivesTexts) {
      row_.resize(input.numbers.size());
      const double* const first_input = input.numbers.empty() ? nullptr : input.numbers[0];
      for (OwnedColumn& column : outputs) column.clear();
      for (std::size_t i = 0; i < input.rows; ++i) {
        State& state = (*states_)[input.slots != nullptr ? input.slots[i] : 0];
        const Time time = input.times != nullptr ? input.times[i] : kNoTime;
        const Input row = read(input, first_input, i);
        OwnedColumn* column = outputs.data();
        for_each_column(input.learns ? step(*op_, state, row, time) : peek(*op_, state, row, time),
                        [&](const char*, int, auto value) { column++->add(output_cell(value)); });
      }
    } else {
      StateArray::compute(input, outputs);
    }
  }

  void feed(const BatchInput& input, Emitted& emitted) override {
    if constexpr (LookAheadOperator<Op>) {
      if constexpr (SlidingLookAhead<Op>) {
        if (input.slots == nullptr && input.rows > op_->window_rows() && !op_->needs_time()) {
          feed_many(*op_, states_->front(), input, emitted, emitter);
          return;
        }
      }
      row_.resize(input.numbers.size());
      const double* const first_input = input.numbers.empty() ? nullptr : input.numbers[0];
      for (std::uint32_t i = 0; i < input.rows; ++i) {
        State& state = (*states_)[input.slots != nullptr ? input.slots[i] : 0];
        const Time time = input.times != nullptr ? input.times[i] : kNoTime;
        step(*op_, state, read(input, first_input, i), time, emitter(emitted, i));
      }
    } else {
      StateArray::feed(input, emitted);
    }
  }

  void flush(Slot slot, Emitted& emitted) override {
    flush_state(*op_, (*states_)[slot], emitter(emitted, 0));
  }

  void save(Slot slot, OutputArchive& archive) const override { archive((*states_)[slot]); }

  void load(Slot slot, InputArchive& archive) override {
    (*states_)[slot] = load_state(*op_, archive);
  }

  [[nodiscard]] Time clock(Slot slot) const override { return op_->clock((*states_)[slot]); }

  [[nodiscard]] Value show(Slot slot) const override { return show_state(*op_, (*states_)[slot]); }

  void merge([[maybe_unused]] Slot slot, [[maybe_unused]] std::string_view saved) override {
    if constexpr (Mergeable<Op>) {
      InputArchive archive{saved};
      op_->merge((*states_)[slot], load_state(*op_, archive));
    }
  }

  [[nodiscard]] Value forecast([[maybe_unused]] Slot slot,
                               [[maybe_unused]] Extent horizon) const override {
    if constexpr (Forecaster<Op>) {
      const auto results = op_->forecast((*states_)[slot], horizon);
      std::vector<double> numbers;
      for (const auto& result : results) {
        for_each_column(result,
                        [&](const char*, int, auto value) { numbers.push_back(as_number(value)); });
      }
      Value columns = by_column(columns_of(results.front()), numbers);
      if constexpr (requires { op_->forecast_variance((*states_)[slot], horizon); }) {
        const std::vector<double> variances = op_->forecast_variance((*states_)[slot], horizon);
        columns.set("forecast_var", Value::List(variances.begin(), variances.end()));
      }
      return columns;
    } else {
      return {};
    }
  }

 private:
  /// The prefetch distance in rows: enough to cover a miss to main memory.
  static constexpr std::size_t kFetchAhead = 40;

  /// The states of this many bytes stay in the cache, where prefetching only costs time.
  static constexpr std::size_t kCachedBytes = std::size_t{128} << 10;

  /// Whether the operator has an array kernel and a window.
  static constexpr bool kGroupsRows = ArrayOperator<Op> && std::same_as<Input, double> &&
                                      std::same_as<Output, double> &&
                                      !std::is_trivially_copyable_v<State>;

  /// Sorts the rows by key, and runs each key's together. Returns false if that would not pay.
  bool run_by_key([[maybe_unused]] const BatchInput& input, [[maybe_unused]] BatchOutput output) {
    if constexpr (kGroupsRows) {
      if (input.slots == nullptr || !SlotGroups::is_worthwhile(input.rows, states_->size())) {
        return false;
      }
      const bool is_timed = op_->needs_time();
      groups_.sort(input, states_->size(), is_timed);
      for (Slot slot = 0; slot < states_->size(); ++slot) {
        const std::size_t first = groups_.begin(slot);
        if (first == groups_.end(slot)) continue;
        const double* const numbers = groups_.numbers() + first;
        void* const results = groups_.results() + first;
        run_rows({.rows = groups_.end(slot) - first,
                  .numbers = {&numbers, 1},
                  .times = is_timed ? groups_.times() + first : nullptr,
                  .zone = input.zone},
                 {&results, 1}, slot);
      }
      groups_.unsort(static_cast<double*>(output[0]));
      return true;
    }
    return false;
  }

  /// `only` is the slot of every row if the input has no slots.
  void run_rows(const BatchInput& input, BatchOutput output, Slot only) {
    if (op_->needs_time()) {
      run<kMayNeedTime<Op>>(input, output, only);
    } else {
      run<false>(input, output, only);
    }
  }

  // Output writes may alias anything behind a pointer. So the parameters, the first columns'
  // addresses and a single state are copied to locals, which can stay in registers.
  template <bool kTimed>
  [[gnu::flatten]] void run(const BatchInput input, const BatchOutput output, Slot only) {
    const std::conditional_t<std::is_trivially_copyable_v<Op>, Op, const Op&> op = *op_;
    if (op.needs_time() != kTimed) __builtin_unreachable();
    const double* const first_input = input.numbers.empty() ? nullptr : input.numbers[0];
    void* const first_output = output[0];
    const auto process = [&](State& state, std::size_t i) {
      const Time time = kTimed ? input.times[i] : kNoTime;
      if constexpr (kTimed && requires { op.change_clocks(state, Duration{}); }) {
        if (const Time last = op.clock(state); input.zone != nullptr && last != kNoTime) {
          op.change_clocks(state, input.zone->offset(time) - input.zone->offset(last));
        }
      }
      const Output result = step(op, state, read(input, first_input, i), time);
      if constexpr (HasFields<Output>) {
        write(result, output, i);
      } else {
        static_cast<Output*>(first_output)[i] = result;
      }
    };
    State* const states = states_->data();
    if (input.slots != nullptr) {
      const bool is_cached =
          std::is_trivially_copyable_v<State> && states_->size() * sizeof(State) <= kCachedBytes;
      const std::size_t to_prefetch =
          is_cached ? 0 : input.rows - std::min(input.rows, kFetchAhead);
      for (std::size_t i = 0; i < input.rows; ++i) {
        if (i < to_prefetch) prefetch_ahead(states, input.slots + i);
        process(states[input.slots[i]], i);
      }
    } else if (!run_many(op, states[only], input, output)) {
      process_each(states[only], input.rows, process);
    }
  }

  /// Runs the operator's batch kernel on one key's rows. Returns false if no kernel applies.
  bool run_many([[maybe_unused]] const Op& op, [[maybe_unused]] State& state,
                [[maybe_unused]] const BatchInput& input, [[maybe_unused]] BatchOutput output) {
    if constexpr (ColumnsOperator<Op>) {
      if (!op.needs_time() && std::ranges::count(output, nullptr) == 0) {
        op.update_columns(state, input, output);
        return true;
      }
    } else if constexpr (ArrayOperator<Op>) {
      if (input.rows > 1 && input.scalars == nullptr && !op.needs_time()) {
        step_many(op, state, {input.numbers[0], input.rows}, static_cast<Output*>(output[0]), row_);
        return true;
      }
    }
    return false;
  }

  static void process_each(State& state, std::size_t rows, const auto& process) {
    if constexpr (std::is_trivially_copyable_v<State>) {
      State local = state;
      for (std::size_t i = 0; i < rows; ++i) process(local, i);
      state = local;
    } else {
      for (std::size_t i = 0; i < rows; ++i) process(state, i);
    }
  }

  void predict(const BatchInput& input, BatchOutput output) {
    const double* const first_input = input.numbers.empty() ? nullptr : input.numbers[0];
    for (std::size_t i = 0; i < input.rows; ++i) {
      const State& state = (*states_)[input.slots != nullptr ? input.slots[i] : 0];
      const Time time = input.times != nullptr ? input.times[i] : kNoTime;
      write(peek(*op_, state, read(input, first_input, i), time), output, i);
    }
  }

  static auto emitter(Emitted& emitted, std::uint32_t cause) {
    return [&emitted, cause](const Output& result, Time time) {
      emitted.causes.push_back(cause);
      emitted.times.push_back(time);
      OwnedColumn* column = emitted.columns.data();
      for_each_column(result, [&]<class T>(const char*, int, T value) {
        if constexpr (Op::kGivesTexts) {
          column++->add(output_cell(value));
        } else {
          std::get<LargeVector<T>>(column++->cells()).push_back(value);
        }
      });
    };
  }

  /// Prefetches a later row's state, and the heap data of a nearer row's state.
  static void prefetch_ahead(const State* states, const Slot* slots) {
    if constexpr (requires { states->prefetch(); }) states[slots[kFetchAhead / 2]].prefetch();
    const State& state = states[slots[kFetchAhead]];
    __builtin_prefetch(&state, 1);
    if constexpr (sizeof(State) > 64) {
      __builtin_prefetch(reinterpret_cast<const char*>(&state) + 64, 1);
    }
    __builtin_prefetch(reinterpret_cast<const char*>(&state + 1) - 1, 1);
  }

  Input read(const BatchInput& input, const double* first, std::size_t i) {
    if constexpr (std::same_as<Input, double>) {
      return first[i];
    } else if constexpr (std::same_as<Input, Scalar>) {
      return input.scalars != nullptr ? input.scalars[i] : Scalar{first[i]};
    } else {
      if constexpr (std::same_as<Input, Numbers>) {
        if (input.numbers.size() == 1) return first[i];  // A view of the cell, with no copy.
      }
      for (std::size_t c = 0; c < row_.size(); ++c) row_[c] = input.numbers[c][i];
      if constexpr (std::same_as<Input, Numbers>) {
        return row_;
      } else {
        return {std::span{row_}.first(row_.size() - 1), row_.back()};
      }
    }
  }

  static void write(const Output& result, BatchOutput output, std::size_t i) {
    std::size_t column = 0;
    for_each_column(result, [&]<class T>(const char*, int, T value) {
      void* const cells = output[column++];
      if (cells == nullptr) return;
      if constexpr (std::same_as<T, Scalar>) {
        if (!value.text.empty()) throw_text_in_chain(value.text);
        static_cast<double*>(cells)[i] = value.number;
      } else if constexpr (std::same_as<T, std::string_view>) {
        static_cast<T*>(cells)[i] = {};  // Only `compute` has a place to keep a text.
      } else {
        static_cast<T*>(cells)[i] = value;
      }
    });
  }

  std::shared_ptr<const Op> op_;
  /// For an operator with `borrow(State&, Slab&)`, which places a new state's rings.
  std::shared_ptr<Slab> slab_ = std::make_shared<Slab>();
  std::shared_ptr<LargeVector<State>> states_ = std::make_shared<LargeVector<State>>();
  std::vector<double> row_;
  SlotGroups groups_;
};

template <DeclaredOperator Op>
Signature signature_of(const Op& op) {
  Signature signature{.description = Op::declaration().describe(op.params()),
                      .schema = schema_of<typename Op::State>(),
                      .state_version = Op::declaration().info().state_version,
                      .input = input_kind<typename Op::Input>(),
                      .arity = op.arity(),
                      .needs_time = op.needs_time(),
                      .outputs = columns_of(op.missing()),
                      .emit_mode = LookAheadOperator<Op> ? EmitMode::LookAhead : EmitMode::Row,
                      .can_merge = Mergeable<Op> && op.can_merge(),
                      .can_forecast = Forecaster<Op>,
                      .fills_missing = op.fills_missing(),
                      .steps_on_missing = Op::kStepsOnMissing,
                      .text_use = Op::kTextUse,
                      .parameter_inputs = Op::declaration().info().parameter_inputs(&op.params()),
                      .declared = {&Op::declaration().info()},
                      .upgrade = upgrade_of<typename Op::State>(),
                      .is_count = Op::kTextUse == TextUse::Counts || requires { Op::kIsCount; }};
  if constexpr (requires { op.interpolation(); }) signature.interpolation = op.interpolation();
  if constexpr (requires { op.reads_labels(); }) signature.reads_labels = op.reads_labels();
  return signature;
}

/// An operator of one number whose parameters may be columns, which its `arity` then counts.
/// `WithColumns` is built from the same parameters, and takes the number and those columns' cells.
template <class Op>
concept HasColumnForm = DeclaredOperator<Op> && requires { typename Op::WithColumns; };

/// Compiles the operator's batch loops.
template <DeclaredOperator Op>
AnyOperator instantiate(const Op& op) {
  if constexpr (requires { typename Op::LookAhead; }) {
    if (op.looks_ahead()) return instantiate(typename Op::LookAhead{op.params()});
  }
  if constexpr (requires { op.erased(); }) {  // Some parameters may need a batch loop of their own.
    if (auto own = op.erased()) return *std::move(own);
  }
  if constexpr (HasColumnForm<Op>) {
    if (op.arity().least > 1) return instantiate(typename Op::WithColumns{op.params()});
  }
  return {signature_of(op), [shared = std::make_shared<const Op>(op)] {
            return std::make_unique<TypedStateArray<Op>>(shared);
          }};
}

/// Calls `instantiate`. It is defined in catalogue/loops.cpp.in.
template <class Op>
AnyOperator instantiate_in_library(const Op& op);

}  // namespace detail

template <DeclaredOperator Op>
AnyOperator erase_operator(const Op& op) {
  if constexpr (std::derived_from<Op, detail::BuiltIn<Op, typename Op::Params>>) {
    return detail::instantiate_in_library(op);
  } else {
    return detail::instantiate(op);
  }
}

}  // namespace stillwell
