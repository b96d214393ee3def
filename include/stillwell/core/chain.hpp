#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "stillwell/core/erase.hpp"

namespace stillwell {

/// An operator with one of its outputs, as a number. Made by `op.pick("name")`.
template <Operator Op>
class Picked : private Op {
 public:
  using Input = typename Op::Input;
  using Output = double;
  using State = typename Op::State;

  Picked(const Op& op, std::string_view output)
      : Op(op),
        name_(output),
        index_(detail::find_output(detail::columns_of(op.missing()), output)) {}

  double update(State& state, const Input& input, Time time) const
    requires RowOperator<Op>
  {
    return detail::column_at(step<Op>(*this, state, input, time), index_);
  }
  template <class Emit>
    requires LookAheadOperator<Op>
  void update(State& state, const Input& input, Time time, const Emit& emit) const {
    Op::update(state, input, time, picking(emit));
  }
  template <class Emit>
    requires LookAheadOperator<Op>
  void flush(State& state, const Emit& emit) const {
    Op::flush(state, picking(emit));
  }
  [[nodiscard]] double missing() const { return kMissing; }

  using Op::arity;
  using Op::check;
  using Op::clock;
  using Op::derived;
  using Op::initial;
  using Op::looks_ahead;
  using Op::needs_time;

  static const std::string& name() { return Op::declaration().info().name; }
  [[nodiscard]] const Op& whole() const { return *this; }
  [[nodiscard]] const std::string& output() const { return name_; }

 private:
  template <class Emit>
  [[nodiscard]] auto picking(const Emit& emit) const {
    return [&](const typename Op::Output& all, Time time) {
      emit(detail::column_at(all, index_), time);
    };
  }

  std::string name_;
  std::size_t index_;
};

template <class Op>
AnyOperator erase_operator(const Picked<Op>& picked) {
  return AnyOperator{picked.whole()}.pick(picked.output());
}

namespace detail {

template <class Op>
Value show_state(const Picked<Op>& picked, const typename Op::State& state) {
  return show_state(picked.whole(), state);
}

template <class Op>
const std::string& operator_name() {
  if constexpr (DeclaredOperator<Op>) {
    return Op::declaration().info().name;
  } else {
    return Op::name();
  }
}

}  // namespace detail

/// A sequence of operators, made by `a | b`. Each passes its first output to the next. A chain is
/// itself an operator, whose `update` inlines those of its steps. It looks ahead if any step does.
template <Operator... Ops>
class Chain {
  static constexpr bool kLooksAhead = (LookAheadOperator<Ops> || ...);
  static constexpr std::size_t kLast = sizeof...(Ops) - 1;
  template <std::size_t I>
  using Step = std::tuple_element_t<I, std::tuple<Ops...>>;

 public:
  using Input = typename Step<0>::Input;
  using Output = typename Step<kLast>::Output;

  struct State {
    std::tuple<typename Ops::State...> steps;

    static const char* field_name(std::size_t index) {
      static const std::vector<std::string> names =
          detail::step_names({detail::operator_name<Ops>()...});
      return names[index].c_str();
    }
    auto with_fields() {
      return [this](auto&& use_all) { std::apply(use_all, steps); };
    }
    [[nodiscard]] auto with_fields() const {
      return [this](auto&& use_all) { std::apply(use_all, steps); };
    }
  };

  /// Throws `UsageError` if a step cannot take the one number that comes before it.
  explicit Chain(std::tuple<Ops...> steps) : steps_(std::move(steps)) {
    each([&]<std::size_t I>() {
      if constexpr (I > 0) {
        detail::check_chain_step(detail::operator_name<Step<I>>(),
                                 detail::input_kind<typename Step<I>::Input>(),
                                 std::get<I>(steps_).arity());
      }
    });
  }

  Output update(State& state, const Input& input, Time time) const
    requires(!kLooksAhead)
  {
    return update_from<0>(state, input, time);
  }
  template <class Emit>
    requires kLooksAhead
  void update(State& state, const Input& input, Time time, const Emit& emit) const {
    step(std::get<0>(steps_), std::get<0>(state.steps), input, time, after<0>(state, emit));
  }
  template <class Emit>
    requires kLooksAhead
  void flush(State& state, const Emit& emit) const {
    each([&]<std::size_t I>() {
      detail::flush_state(std::get<I>(steps_), std::get<I>(state.steps), after<I>(state, emit));
    });
  }

  [[nodiscard]] State initial() const {
    return {std::apply([](const Ops&... ops) { return std::tuple{ops.initial()...}; }, steps_)};
  }
  [[nodiscard]] Output missing() const { return std::get<kLast>(steps_).missing(); }
  [[nodiscard]] Arity arity() const { return std::get<0>(steps_).arity(); }
  [[nodiscard]] bool needs_time() const {
    return std::apply([](const Ops&... ops) { return (ops.needs_time() || ...); }, steps_);
  }
  [[nodiscard]] bool looks_ahead() const {
    return std::apply([](const Ops&... ops) { return (ops.looks_ahead() || ...); }, steps_);
  }
  [[nodiscard]] Time clock(const State& state) const {
    Time newest = kNoTime;
    each([&]<std::size_t I>() {
      newest = std::max(newest, std::get<I>(steps_).clock(std::get<I>(state.steps)));
    });
    return newest;
  }
  [[nodiscard]] Value derived(const State& /*state*/) const { return Value::object({}); }
  void check(const State& state) const {
    each([&]<std::size_t I>() { std::get<I>(steps_).check(std::get<I>(state.steps)); });
  }

  /// Keeps only the named output of the last step.
  [[nodiscard]] auto pick(std::string_view output) const {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return (std::get<I>(steps_) | ... | std::get<kLast>(steps_).pick(output));
    }(std::make_index_sequence<kLast>{});
  }

  [[nodiscard]] const std::tuple<Ops...>& steps() const { return steps_; }

  friend AnyOperator erase_operator(const Chain& chain) {
    return std::apply([](const Ops&... ops) { return AnyOperator::chain({AnyOperator{ops}...}); },
                      chain.steps_);
  }

  friend Value show_state(const Chain& chain, const State& state) {
    using detail::show_state;
    Value shown;
    each([&]<std::size_t I>() {
      shown.set(State::field_name(I),
                show_state(std::get<I>(chain.steps_), std::get<I>(state.steps)));
    });
    return shown;
  }

 private:
  template <class Visit>
  static void each(const Visit& visit) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (visit.template operator()<I>(), ...);
    }(std::index_sequence_for<Ops...>{});
  }

  template <std::size_t I>
  Output update_from(State& state, const typename Step<I>::Input& input, Time time) const {
    if constexpr (I == kLast) {
      return step(std::get<I>(steps_), std::get<I>(state.steps), input, time);
    } else {
      const double passed =
          detail::column_at(step(std::get<I>(steps_), std::get<I>(state.steps), input, time), 0);
      return update_from<I + 1>(state, passed, time);
    }
  }

  /// Returns a callback that passes step I's results through the remaining steps.
  template <std::size_t I, class Emit>
  auto after(State& state, const Emit& emit) const {
    return [this, &state, &emit](const typename Step<I>::Output& output, Time time) {
      if constexpr (I == kLast) {
        (void)this, (void)state;
        emit(output, time);
      } else {
        const double passed = detail::column_at(output, 0);
        step(std::get<I + 1>(steps_), std::get<I + 1>(state.steps), passed, time,
             after<I + 1>(state, emit));
      }
    };
  }

  std::tuple<Ops...> steps_;
};

namespace detail {

template <class Op>
std::tuple<Op> steps_of(const Op& op) {
  return std::tuple<Op>{op};
}

template <class... Ops>
std::tuple<Ops...> steps_of(const Chain<Ops...>& chain) {
  return chain.steps();
}

}  // namespace detail

template <Operator First, Operator Second>
  requires std::convertible_to<double, typename Second::Input>
auto operator|(const First& first, const Second& second) {
  return Chain{std::tuple_cat(detail::steps_of(first), detail::steps_of(second))};
}

}  // namespace stillwell
