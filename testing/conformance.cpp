#include "stillwell/testing/conformance.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "stillwell/core/column.hpp"

namespace stillwell::testing::detail {
namespace {

using stillwell::detail::Slot;
using Kind = Sample::Kind;

/// Enough to fill, and then slide, every default window.
constexpr std::size_t kRows = 400;

void expect(bool holds, const std::string& failure) {
  if (!holds) throw Error(failure);
}

/// An operator's states, driven as a pipeline drives them.
class Driver {
 public:
  explicit Driver(const AnyOperator& op, std::size_t slots = 1)
      : emitted_(op.signature().outputs), states_(op.make_states()) {
    states_->resize(slots);
  }

  Trace run(const Sample& sample, std::size_t begin, std::size_t end, const Slot* slots = nullptr,
            bool learns = true) {
    std::vector<const double*> numbers;
    numbers.reserve(sample.columns.size());
    for (const auto& column : sample.columns) numbers.push_back(column.data() + begin);
    emitted_.clear();
    states_->feed({.rows = end - begin,
                   .slots = slots,
                   .numbers = numbers,
                   .times = sample.times.data() + begin,
                   .learns = learns},
                  emitted_);
    return trace();
  }

  Trace flush() {
    emitted_.clear();
    states_->flush(0, emitted_);
    return trace();
  }

  /// For each result of the last `run`, the row that triggered it.
  [[nodiscard]] const std::vector<std::uint32_t>& causes() const { return emitted_.causes; }

  [[nodiscard]] std::string save(Slot slot = 0) const {
    stillwell::detail::OutputArchive archive;
    states_->save(slot, archive);
    return std::string{archive.bytes.view()};
  }

  void load(std::string_view bytes) { states_->load_bytes(0, bytes); }
  void merge(std::string_view bytes) { states_->merge(0, bytes); }
  [[nodiscard]] Value show() const { return states_->show(0); }

 private:
  [[nodiscard]] Trace trace() const {
    Trace trace;
    for (std::size_t row = 0; row < emitted_.size(); ++row) {
      for (const OwnedColumn& column : emitted_.columns) {
        trace.push_back(number_of(column.view().cell(row)).value_or(kMissing));
      }
    }
    return trace;
  }

  stillwell::detail::Emitted emitted_;
  std::unique_ptr<stillwell::detail::StateArray> states_;
};

void append(Trace& trace, const Trace& more) {
  trace.insert(trace.end(), more.begin(), more.end());
}

template <class Call>
bool is_refused(const Call& call) {
  try {
    call();
  } catch (const StoreError&) {
    return true;
  }
  return false;
}

void resumes_at_every_cut(const AnyOperator& op, std::size_t width) {
  for (const Kind kind : {Kind::Rough, Kind::Extreme}) {
    const Sample sample{kind, width, kRows, 2};
    Driver unbroken{op};
    const Trace expected = unbroken.run(sample, 0, kRows);
    Driver before{op};
    Trace done;
    for (std::size_t cut = 0; cut < kRows; ++cut) {
      Driver after{op};
      after.load(before.save());
      Trace trace = done;
      append(trace, after.run(sample, cut, kRows));
      expect(same_bits(trace, expected) && after.save() == unbroken.save(),
             fmt::format("a state restored after {} rows continues differently", cut));
      append(done, before.run(sample, cut, cut + 1));
    }
  }
}

void batches_do_not_matter(const AnyOperator& op, std::size_t width) {
  const Sample sample{Kind::Rough, width, kRows, 3};
  const Trace expected = trace_of(op, sample);
  for (const std::size_t size : {1U, 2U, 7U, 64U}) {
    Driver driver{op};
    Trace trace = driver.run(sample, 0, 0);
    for (std::size_t begin = 0; begin < kRows; begin += size) {
      append(trace, driver.run(sample, begin, std::min(begin + size, kRows)));
      (void)driver.show();  // show() must not change the state.
    }
    expect(same_bits(trace, expected), fmt::format("batches of {} rows differ from one", size));
  }
}

void keys_are_independent(const AnyOperator& op, std::size_t width) {
  constexpr Slot kKeys = 3;
  const Sample mixed{Kind::Rough, width, kKeys * kRows, 4};
  std::vector<Slot> slots(mixed.rows());
  for (std::size_t i = 0; i < slots.size(); ++i) {
    slots[i] = static_cast<Slot>((i + (i / 5)) % kKeys);
  }
  Driver together{op, kKeys};
  const Trace expected = together.run(mixed, 0, mixed.rows(), slots.data());

  const std::size_t outputs = op.signature().outputs.size();
  for (Slot key = 0; key < kKeys; ++key) {
    Driver alone{op};
    Trace trace;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] == key) append(trace, alone.run(mixed, i, i + 1));
    }
    Trace among_others;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (slots[together.causes()[i / outputs]] == key) among_others.push_back(expected[i]);
    }
    expect(alone.save() == together.save(key), "a key's state depends on other keys' rows");
    expect(same_bits(trace, among_others), "a key's outputs depend on other keys' rows");
  }
}

Trace flushed_trace(const AnyOperator& op, const Sample& sample) {
  Driver driver{op};
  Trace trace = driver.run(sample, 0, sample.rows());
  append(trace, driver.flush());
  return trace;
}

void every_row_has_a_result(const AnyOperator& op, std::size_t width) {
  const Sample sample{Kind::Rough, width, kRows, 10};
  Driver driver{op};
  for (std::size_t begin = 0, rows = 0; begin + rows <= kRows; begin += rows++) {
    const std::size_t answers = driver.run(sample, begin, begin + rows).size();
    expect(answers + driver.flush().size() == rows * op.signature().outputs.size(),
           fmt::format("{} rows and a flush do not give one result each", rows));
    expect(driver.flush().empty(), "a second flush gives results");
  }
}

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// For a filter, which treats a missing row as a time step.
void infinities_are_missing(const AnyOperator& op, std::size_t width) {
  const auto with_gaps = [&](double gap) {
    Sample sample{Kind::Steady, width, kRows, 5};
    for (std::vector<double>& column : sample.columns) {
      for (std::size_t i = 0; i < kRows; i += 7) column[i] = gap;
    }
    return flushed_trace(op, sample);
  };
  const Trace expected = with_gaps(kMissing);
  expect(same_bits(with_gaps(kInfinity), expected) && same_bits(with_gaps(-kInfinity), expected),
         "an infinity is not treated as a missing value");
}

void missing_rows_leave_no_trace(const AnyOperator& op, std::size_t width) {
  if (width == 0) return;  // With no inputs, no row is missing.
  if (op.signature().steps_on_missing) {
    infinities_are_missing(op, width);
    return;
  }
  const bool fills = op.signature().fills_missing;
  // A filled row depends on the length of its gap, so then the sample has no gaps of its own.
  const Sample sample{fills ? Kind::Steady : Kind::Rough, width, kRows, 5};
  Sample gap{Kind::Steady, width, 3, 5};
  std::ranges::fill(gap.columns, std::vector{kMissing, kInfinity, -kInfinity});
  std::ranges::fill(gap.times, std::ranges::max(sample.times));
  Driver driver{op};
  Trace all;
  for (std::size_t i = 0; i < kRows; ++i) {
    const std::string before = driver.save();
    append(all, driver.run(gap, 0, gap.rows()));
    expect(driver.save() == before || fills ||
               op.signature().emit_mode == stillwell::detail::EmitMode::LookAhead,
           "a missing row changes the state");
    append(all, driver.run(sample, i, i + 1));
  }
  append(all, driver.flush());

  Trace trace;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if ((i / op.signature().outputs.size()) % (gap.rows() + 1) == gap.rows()) {
      trace.push_back(all[i]);
    } else {
      expect(fills || is_missing(all[i]), "a missing row gives an output");
    }
  }
  expect(same_bits(trace, flushed_trace(op, sample)), "missing rows change later outputs");
}

void earlier_times_are_clamped(const AnyOperator& op, std::size_t width) {
  const Sample sample{Kind::Rough, width, kRows, 6};
  expect(same_bits(trace_of(op, sample), trace_of(op, in_order(sample))),
         "a step back in time is not treated as zero elapsed time");
}

void damage_is_refused(const AnyOperator& op, std::size_t width) {
  const Sample sample{Kind::Rough, width, kRows + 8, 7};
  Driver driver{op};
  driver.run(sample, 0, kRows);
  const std::string bare = driver.save();
  const std::string sealed = op.seal(bare);
  expect(op.unseal(sealed) == bare, "unseal does not reverse seal");
  const auto flipped = [](std::string bytes, std::size_t at) {
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << (at % 8)));
    return bytes;
  };
  for (std::size_t at = 0; at < sealed.size(); ++at) {
    expect(is_refused([&] { (void)op.unseal(sealed.substr(0, at)); }) &&
               is_refused([&] { (void)op.unseal(flipped(sealed, at)); }),
           fmt::format("saved bytes that are cut or changed at {} are accepted", at));
  }
  // Even without a checksum, truncation is detected, and any accepted state is safe to update.
  for (std::size_t at = 0; at < bare.size(); ++at) {
    Driver other{op};
    expect(is_refused([&] { other.load(bare.substr(0, at)); }),
           fmt::format("a state cut to {} bytes is accepted", at));
    if (!is_refused([&] { other.load(flipped(bare, at)); })) {
      other.run(sample, kRows, sample.rows());
    }
  }
}

void state_is_bounded(const AnyOperator& op, std::size_t width) {
  constexpr std::size_t kHalf = 5000;
  const Sample sample{Kind::Steady, width, 2 * kHalf, 8};
  Driver driver{op};
  std::array<std::size_t, 2> largest{};
  for (std::size_t i = 0; i < sample.rows(); ++i) {
    driver.run(sample, i, i + 1);
    largest[i / kHalf] = std::max(largest[i / kHalf], driver.save().size());
  }
  expect(largest[1] <= largest[0],
         fmt::format("the state grows from {} to {} bytes", largest[0], largest[1]));
}

void schema_reads_the_state(const AnyOperator& op, std::size_t width) {
  Driver driver{op};
  driver.run({Kind::Rough, width, kRows, 9}, 0, kRows);
  const Value fields = stillwell::detail::decode_fields(op.signature().schema, driver.save());
  expect(fields.as_object().size() == op.signature().schema.as_object().size(),
         "the schema does not read every field");
}

void predicting_changes_nothing(const AnyOperator& op, std::size_t width) {
  if (op.signature().emit_mode != stillwell::detail::EmitMode::Row) return;
  const Sample sample{Kind::Rough, width, kRows, 11};
  Driver driver{op};
  for (std::size_t i = 0; i < kRows; ++i) {
    const std::string before = driver.save();
    const Trace predicted = driver.run(sample, i, i + 1, nullptr, false);
    expect(driver.save() == before, "a prediction changes the state");
    expect(same_bits(predicted, driver.run(sample, i, i + 1)),
           "a prediction is not what the next update gives");
  }
}

void merging_nothing_changes_nothing(const AnyOperator& op, std::size_t width) {
  if (!op.signature().can_merge) return;
  const Sample sample{Kind::Rough, width, 2 * kRows, 12};
  Driver full{op};
  full.run(sample, 0, kRows);
  const std::string saved = full.save();
  Driver empty{op};
  full.merge(empty.save());
  expect(full.save() == saved, "merging the initial state into another changes it");
  empty.merge(saved);
  expect(empty.save() == saved, "merging a state into the initial one does not give that state");

  Driver later{op};
  later.run(sample, kRows, sample.rows());
  full.merge(later.save());
  expect(!is_refused([&] { later.load(full.save()); }), "a merged state is refused");
}

}  // namespace

Trace trace_of(const AnyOperator& op, const Sample& sample) {
  return Driver{op}.run(sample, 0, sample.rows());
}

Sample in_order(Sample sample) {
  std::vector<Time>& times = sample.times;
  std::inclusive_scan(times.begin(), times.end(), times.begin(), std::ranges::max);
  return sample;
}

bool same_bits(const Trace& a, const Trace& b) {
  return std::ranges::equal(a, b, [](double x, double y) {
    return (std::isnan(x) && std::isnan(y)) ||
           std::bit_cast<std::uint64_t>(x) == std::bit_cast<std::uint64_t>(y);
  });
}

std::size_t width_of(const AnyOperator& op, std::size_t inputs) {
  return inputs + (op.signature().input == stillwell::detail::InputKind::Observation ? 1 : 0);
}

Failures check_erased(const AnyOperator& op, std::size_t inputs) {
  using Law = std::pair<const char*, void (*)(const AnyOperator&, std::size_t)>;
  constexpr std::array<Law, 11> kLaws{{{"resume", resumes_at_every_cut},
                                       {"batch", batches_do_not_matter},
                                       {"keys", keys_are_independent},
                                       {"flush", every_row_has_a_result},
                                       {"missing", missing_rows_leave_no_trace},
                                       {"time", earlier_times_are_clamped},
                                       {"damage", damage_is_refused},
                                       {"bounded", state_is_bounded},
                                       {"schema", schema_reads_the_state},
                                       {"predict", predicting_changes_nothing},
                                       {"merge", merging_nothing_changes_nothing}}};
  const std::size_t width = width_of(op, inputs);
  op.signature().check_call(inputs, width > inputs, true);
  Failures failures;
  for (const auto& [name, check] : kLaws) {
    try {
      check(op, width);
    } catch (const std::exception& error) {
      failures.push_back(fmt::format("{}: {}", name, error.what()));
    }
  }
  return failures;
}

Failures check_declared(const stillwell::detail::OperatorInfo& info, const AnyOperator& op) {
  std::vector<std::string> given;
  for (const OutputColumn& column : op.signature().outputs) {
    const std::string name = column.name.substr(0, column.name.find_last_not_of("0123456789") + 1);
    const bool declared =
        std::ranges::count(info.outputs, column.name, &stillwell::detail::OutputInfo::name) > 0;
    if (declared || given.empty() || given.back() != name) {
      given.push_back(declared ? column.name : name);
    }
  }
  if (std::ranges::equal(given, info.outputs, {}, {}, &stillwell::detail::OutputInfo::name))
    return {};
  return {fmt::format("declaration: the outputs to declare are {}", fmt::join(given, ", "))};
}

}  // namespace stillwell::testing::detail
