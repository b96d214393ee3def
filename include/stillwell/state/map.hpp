#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include "stillwell/core/schema.hpp"
#include "stillwell/state/row.hpp"

namespace stillwell {

namespace detail {

/// A stateful map's states and handlers. Each call appends the handlers' output to `emitted`. After
/// an exception, `emitted` and the states that the call touched are invalid.
class MapStates : public StateArray {
 public:
  virtual void map(MapBatch& batch, std::size_t begin, std::size_t end, Emitted& emitted) = 0;
  /// Runs the timer handler on the batch's only row.
  virtual void fire(MapBatch& batch, Emitted& emitted) = 0;
};

Signature map_signature(Value schema, std::vector<OutputColumn> outputs, bool has_timers);

/// The output type `T` of a handler that returns `T`, `std::optional<T>` or `std::vector<T>`.
template <class Result>
struct EmittedBy {
  using Type = Result;
};
template <class T>
struct EmittedBy<std::optional<T>> {
  using Type = T;
};
template <class T>
struct EmittedBy<std::vector<T>> {
  using Type = T;
};

/// Calls `visit(name, field)` for each column of what a handler emits.
template <class Output, class Visit>
void for_each_output(const Output& output, const Visit& visit) {
  if constexpr (HasFields<const Output>) {
    for_each_field(output, visit);
  } else {
    visit("value", output);
  }
}

struct NoTimers {};

/// False if the handler takes its state by value. A read-only handler may take it by `const&`.
template <class Handler, class State>
inline constexpr bool kCanChange = [] {
  if constexpr (requires(Handler handler) { std::function{handler}; }) {
    using Function = decltype(std::function{std::declval<Handler>()});
    return !std::same_as<Function, std::function<typename Function::result_type(State, Row&)>> &&
           !std::same_as<Function,
                         std::function<typename Function::result_type(State, const Row&)>>;
  }
  return true;
}();

template <class State, class OnRow, class OnTimer>
class TypedMapStates final : public MapStates {
  using Result = std::invoke_result_t<const OnRow&, State&, Row&>;

 public:
  using Output = typename EmittedBy<Result>::Type;

  TypedMapStates(OnRow on_row, OnTimer on_timer)
      : on_row_(std::move(on_row)), on_timer_(std::move(on_timer)) {}

  void resize(std::size_t slots) override {
    make_room(*keys_, slots);
    keys_->resize(slots);
  }
  [[nodiscard]] std::unique_ptr<StateArray> share() override {
    return std::make_unique<TypedMapStates>(*this);
  }
  void reset(Slot slot) override { (*keys_)[slot] = {}; }
  [[nodiscard]] Plain plain() override { return plain_of(*keys_); }
  [[nodiscard]] bool is_blank(Slot slot) const override { return (*keys_)[slot].blank; }
  void save(Slot slot, OutputArchive& archive) const override { archive((*keys_)[slot].state); }

  void load(Slot slot, InputArchive& archive) override {
    Key key{.blank = false};
    archive(key.state);
    (*keys_)[slot] = std::move(key);
  }

  [[nodiscard]] Value show(Slot slot) const override {
    OutputArchive archive;
    save(slot, archive);
    return decode_fields(schema_of<State>(), archive.bytes.view());
  }

  [[gnu::flatten]] void map(MapBatch& shared, std::size_t begin, std::size_t end,
                            Emitted& emitted) override {
    constexpr std::size_t kFetchAhead = 24;
    // A write to a state could alias anything behind a pointer. Local copies avoid the reloads,
    // because they can stay in registers.
    const MapBatch batch = shared;
    const std::conditional_t<std::is_trivially_copyable_v<OnRow>, OnRow, const OnRow&> on_row =
        on_row_;
    const Slot* const slots = batch.input.slots;
    Key* const keys = keys_->data();
    [[maybe_unused]] double* const numbers = room_for_numbers(begin, end, emitted);
    std::size_t i = begin;
    try {
      for (; i < end; ++i) {
        if (i + kFetchAhead < end) __builtin_prefetch(keys + slots[i + kFetchAhead], 1);
        Key& key = keys[slots[i]];
        Row row{batch, i};
        if constexpr (std::same_as<Result, double>) {
          numbers[i - begin] = on_row(key.state, row);
        } else {
          emit(on_row(key.state, row), i, emitted);
        }
        settle(key, row);
      }
    } catch (...) {
      shared.failed_row = i;
      throw;
    }
  }

  void fire(MapBatch& batch, Emitted& emitted) override {
    if constexpr (!std::same_as<OnTimer, NoTimers>) {
      Key& key = (*keys_)[batch.input.slots[0]];
      Row row{batch, 0};
      if constexpr (std::is_void_v<decltype(on_timer_(key.state, row))>) {
        on_timer_(key.state, row);
      } else {
        emit(on_timer_(key.state, row), 0, emitted);
      }
      settle(key, row);
    }
  }

 private:
  struct Key {
    State state{};
    bool blank = true;
  };

  /// Allocates the output of a handler that returns one `double` per row. Null for other handlers.
  static double* room_for_numbers(std::size_t begin, std::size_t end, Emitted& emitted) {
    if (!std::same_as<Result, double>) return nullptr;
    const std::size_t first = emitted.size();
    emitted.causes.resize(first + end - begin);
    std::iota(emitted.causes.data() + first, emitted.causes.data() + emitted.size(),
              static_cast<std::uint32_t>(begin));
    emitted.columns[0].resize(emitted.size());
    return static_cast<double*>(emitted.columns[0].at(first));
  }

  static void settle(Key& key, const Row& row) {
    key.blank = row.is_cleared();
    if (row.is_cleared()) key.state = State{};
  }

  template <class Given>
  static void emit(const Given& given, std::size_t row, Emitted& emitted) {
    if constexpr (std::same_as<Given, std::vector<Output>>) {
      for (const Output& output : given) emit(output, row, emitted);
    } else if constexpr (std::same_as<Given, std::optional<Output>>) {
      if (given) emit(*given, row, emitted);
    } else {
      static_assert(std::same_as<Given, Output>, "both handlers must emit the same type");
      emitted.causes.push_back(static_cast<std::uint32_t>(row));
      OwnedColumn* column = emitted.columns.data();
      for_each_output(given, [&]<class T>(const char*, const T& field) {
        if constexpr (std::same_as<T, double> || std::same_as<T, Flag>) {
          std::get<LargeVector<T>>(column++->cells()).push_back(field);
        } else {
          column++->push(cell_of(field));
        }
      });
    }
  }

  const OnRow on_row_;
  const OnTimer on_timer_;
  std::shared_ptr<LargeVector<Key>> keys_ = std::make_shared<LargeVector<Key>>();
};

}  // namespace detail

/// Returns an operator that calls `on_row(State&, Row&)` for each row, with one `State` per key,
/// and `on_timer(State&, Row&)` for each timer that fires.
///
/// `State` is a struct with `STILLWELL_FIELDS`. A handler returns a number, bool, `Flag`, `Time` or
/// string, or a struct of those with `STILLWELL_FIELDS`. To emit no row or several, it returns an
/// optional or a vector of such a type. `on_timer` may also return void.
///
/// From run to run, `State` may gain, lose or widen fields. For any other change, give it a higher
/// `static constexpr int kVersion` (1 unless given), and
/// `static State upgrade(std::int64_t version, const Value& old)`.
///
/// A handler must depend only on its state and its row, because a row may be replayed after a crash
/// or after an exception for another row. If a handler throws, its changes for that row are undone.
/// Workers call copies of the handlers concurrently, for different keys.
template <class State, class OnRow, class OnTimer = detail::NoTimers>
AnyOperator stateful_map(OnRow on_row, OnTimer on_timer = {}) {
  static_assert(HasFields<State>,
                "a map's State must list its fields, as in STILLWELL_FIELDS(sum, count)");
  static_assert(detail::kCanChange<OnRow, State> && detail::kCanChange<OnTimer, State>,
                "a handler must take its state as State&, or its changes are lost");
  using States = detail::TypedMapStates<State, OnRow, OnTimer>;
  std::vector<OutputColumn> outputs;
  detail::for_each_output(typename States::Output{}, [&]<class T>(const char* name, const T&) {
    outputs.push_back({name, detail::output_type<T>()});
  });
  detail::Signature signature = detail::map_signature(schema_of<State>(), std::move(outputs),
                                                      !std::same_as<OnTimer, detail::NoTimers>);
  if constexpr (requires { State::kVersion; }) signature.state_version = State::kVersion;
  signature.upgrade = detail::upgrade_of<State>();
  return {std::move(signature), [on_row = std::move(on_row), on_timer = std::move(on_timer)] {
            return std::make_unique<States>(on_row, on_timer);
          }};
}

}  // namespace stillwell
