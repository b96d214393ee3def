#pragma once

#include <cstddef>
#include <sstream>
#include <string>
#include <vector>

#include <cereal/archives/binary.hpp>
#include <cereal/archives/xml.hpp>

#include "stillwell/core/cereal.hpp"
#include "stillwell/core/keyed.hpp"
#include "stillwell/testing/sample.hpp"

// Checks of the laws that every operator must obey. Each check returns one line per violated law,
// starting with the law's name, so any test framework can run it. Link `stillwell::testing`.

namespace stillwell::testing {

using Failures = std::vector<std::string>;

namespace detail {

/// The outputs of all rows as numbers, in row-major order.
using Trace = std::vector<double>;

Trace trace_of(const AnyOperator& op, const Sample& sample);
/// Makes the times non-decreasing, by replacing each with the running maximum.
Sample in_order(Sample sample);
bool same_bits(const Trace& a, const Trace& b);
std::size_t width_of(const AnyOperator& op, std::size_t inputs);
Failures check_erased(const AnyOperator& op, std::size_t inputs);
Failures check_declared(const stillwell::detail::OperatorInfo& info, const AnyOperator& op);

/// Calls `update(input, time)` for rows `begin` to `end`, and appends the outputs to `trace`.
template <class Op, class Update>
void feed(const Sample& sample, std::size_t begin, std::size_t end, Trace& trace,
          const Update& update) {
  std::vector<double> row(sample.columns.size());
  for (std::size_t i = begin; i < end; ++i) {
    for (std::size_t c = 0; c < row.size(); ++c) row[c] = sample.columns[c][i];
    const auto input = [&]() -> typename Op::Input {
      if constexpr (std::same_as<typename Op::Input, Observation>) {
        return {std::span{row}.first(row.size() - 1), row.back()};
      } else if constexpr (std::same_as<typename Op::Input, Numbers>) {
        return row;
      } else {
        return row[0];
      }
    };
    const auto note = [&](const typename Op::Output& output) {
      stillwell::detail::for_each_column(output, [&](const char*, int, auto value) {
        trace.push_back(stillwell::detail::as_number(value));
      });
    };
    if constexpr (LookAheadOperator<Op>) {
      for (const auto& output : update(input(), sample.times[i])) note(output);
    } else {
      note(update(input(), sample.times[i]));
    }
  }
}

/// Traces a `Stream`, periodically replacing it with `pause(stream)`.
template <class Op, class Pause>
Trace trace_with_pauses(const Op& op, const Sample& sample, const Pause& pause) {
  constexpr std::size_t kRowsBetween = 37;
  Trace trace;
  Stream stream{op};
  for (std::size_t begin = 0; begin < sample.rows(); begin += kRowsBetween) {
    stream = pause(stream);
    feed<Op>(sample, begin, std::min(begin + kRowsBetween, sample.rows()), trace,
             [&](const auto& input, Time time) { return stream.update(input, time); });
  }
  return trace;
}

template <class Out, class In, class Op>
Stream<Op> through_archive(const Stream<Op>& stream) {
  std::stringstream bytes;
  Out{bytes}(stream.state());
  typename Op::State state;
  In{bytes}(state);
  return {stream.op(), state};
}

}  // namespace detail

/// Checks one configured operator, which may be a chain, with `inputs` input columns. They include
/// the columns that stand for parameters.
template <Operator Op>
Failures check_operator(const Op& op, std::size_t inputs = 1) {
  if constexpr (DeclaredOperator<Op> && requires { typename Op::LookAhead; }) {
    if (op.looks_ahead()) return check_operator(typename Op::LookAhead{op.params()}, inputs);
  }
  if constexpr (stillwell::detail::HasColumnForm<Op>) {
    if (op.arity().least > 1) return check_operator(typename Op::WithColumns{op.params()}, inputs);
  }
  Failures failures = detail::check_erased(op, inputs);
  if (!failures.empty()) return failures;
  const Sample sample =
      detail::in_order({Sample::Kind::Rough, detail::width_of(op, inputs), 400, 1});
  const detail::Trace expected = detail::trace_of(op, sample);
  const auto expect = [&](const char* law, const detail::Trace& trace) {
    if (!detail::same_bits(trace, expected)) failures.emplace_back(law);
  };

  expect("stream: a saved and restored Stream differs from a batch",
         detail::trace_with_pauses(op, sample, [&](const Stream<Op>& stream) {
           Stream restored{op};
           restored.restore(stream.save());
           return restored;
         }));
  expect("cereal: the state does not survive a stock binary archive",
         detail::trace_with_pauses(
             op, sample,
             detail::through_archive<cereal::BinaryOutputArchive, cereal::BinaryInputArchive, Op>));
  expect("cereal: the state does not survive a stock XML archive",
         detail::trace_with_pauses(
             op, sample,
             detail::through_archive<cereal::XMLOutputArchive, cereal::XMLInputArchive, Op>));

  Keyed keyed{op};
  detail::Trace trace;
  std::size_t others = 0;
  detail::feed<Op>(sample, 0, sample.rows(), trace, [&](const auto& input, Time time) {
    keyed.update(others++ / 3, input, time);
    return keyed.update("watched", input, time);
  });
  expect("keyed: a key of Keyed differs from a batch", trace);
  return failures;
}

/// Checks an operator's declaration, and the operator with each of its declared examples.
template <DeclaredOperator Op>
Failures check_conformance() {
  const auto& declaration = Op::declaration();
  Failures failures;
  if (declaration.info().examples.empty()) failures.emplace_back("declaration: it has no example");
  // An output may be optional, so one example with all of the declared outputs is enough.
  const bool shows_all = std::ranges::any_of(declaration.info().examples, [&](const auto& example) {
    const Op op{declaration.parse(example.arguments)};
    return detail::check_declared(declaration.info(), op).empty();
  });
  for (const stillwell::detail::Example& example : declaration.info().examples) {
    const Op op{declaration.parse(example.arguments)};
    Failures found = shows_all ? Failures{} : detail::check_declared(declaration.info(), op);
    const Value description = declaration.describe(op.params());
    if (declaration.describe(declaration.parse(description.without({"op"}))) != description) {
      found.emplace_back("declaration: its description does not read back");
    }
    for (const std::string& failure : check_operator(op, example.inputs)) found.push_back(failure);
    for (const std::string& failure : found) {
      failures.push_back(failure + ", with " + description.json());
    }
  }
  return failures;
}

}  // namespace stillwell::testing
