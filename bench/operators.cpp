// Every example of every declared operator, with one state and with a thousand.

#include <cstdio>
#include <exception>
#include <random>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/core/column.hpp"
#include "stillwell/testing/sample.hpp"

namespace stillwell {
namespace {

constexpr std::size_t kRows = std::size_t{1} << 16;

void run_operator(benchmark::State& timer, const AnyOperator& op, std::size_t width,
                  detail::Slot keys) {
  testing::Sample sample{testing::Sample::Kind::Steady, width, kRows, 1};
  std::mt19937 random{1};
  std::vector<detail::Slot> slots(kRows);
  for (detail::Slot& slot : slots) slot = static_cast<detail::Slot>(random() % keys);
  std::vector<const double*> numbers;
  numbers.reserve(width);
  for (const auto& column : sample.columns) numbers.push_back(column.data());
  std::vector<OwnedColumn> outputs;
  std::vector<void*> cells;
  cells.reserve(op.signature().outputs.size());
  for (const OutputColumn& output : op.signature().outputs) {
    cells.push_back(outputs.emplace_back(output.type, kRows).at(0));
  }

  const std::unique_ptr<detail::StateArray> states = op.make_states();
  states->resize(keys);
  detail::Emitted emitted{op.signature().outputs};
  const auto take_batch = [&] {
    const detail::BatchInput input{.rows = kRows,
                                   .slots = keys == 1 ? nullptr : slots.data(),
                                   .numbers = numbers,
                                   .times = sample.times.data()};
    if (op.signature().emit_mode == detail::EmitMode::Row) {
      states->update(input, cells);
    } else {
      emitted.clear();
      states->feed(input, emitted);
    }
    if (!op.signature().needs_time) return;
    for (Time& time : sample.times) time += std::chrono::seconds{kRows};
  };
  for (int warm = 0; warm < 6; ++warm) take_batch();
  for ([[maybe_unused]] auto iteration : timer) take_batch();

  detail::OutputArchive archive;
  states->save(0, archive);
  timer.counters["row"] = {
      kRows, static_cast<benchmark::Counter::Flags>(benchmark::Counter::kIsIterationInvariantRate |
                                                    benchmark::Counter::kInvert)};
  timer.counters["state_bytes"] = static_cast<double>(archive.bytes.size());
}

void register_operators() {
  for (const Catalogue::Entry& entry : builtin_catalogue().entries()) {
    int number = 0;
    for (const detail::Example& example : entry.info->examples) {
      const std::size_t width =
          example.inputs + (entry.input == detail::InputKind::Observation ? 1 : 0);
      const std::string name = entry.info->name + "/example:" + std::to_string(++number);
      for (const detail::Slot keys : {1U, 1000U}) {
        benchmark::RegisterBenchmark((name + "/keys:" + std::to_string(keys)).c_str(), run_operator,
                                     entry.make(example.arguments), width, keys)
            ->Unit(benchmark::kMillisecond);
      }
    }
  }
}

}  // namespace
}  // namespace stillwell

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  stillwell::register_operators();
  benchmark::RunSpecifiedBenchmarks();
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
