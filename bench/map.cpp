// What a stateful map costs beside a built-in operator that does the same work: the EMA, written
// out as a user's handler. The two take turns, the best time counts, and the results must be equal.

#include "stillwell/state/map.hpp"

#include <algorithm>
#include <cstdio>
#include <exception>

#include <fmt/format.h>

#include "pool.hpp"
#include "stillwell/operators/ema.hpp"
#include "stillwell/state/inlet.hpp"

namespace stillwell::bench {
namespace {

constexpr int kTurns = 7;

Job job_with(const AnyOperator& op) { return {.key = {"key"}, .stages = {{"smooth", op, {"x"}}}}; }

AnyOperator ema_as_map(double alpha) {
  return stateful_map<Ema::State>([keep = 1 - alpha](Ema::State& state, const Row& row) {
    const double x = row[0];
    if (is_missing(x)) return kMissing;
    const double old_weight = state.weight * keep;
    state.weight = old_weight + 1;
    const double share = 1 / state.weight;
    return state.value = state.value == x ? x : (old_weight * share * state.value) + (share * x);
  });
}

/// `take` runs the rows through a new pipeline, and returns that.
template <class Take>
void compare(const char* how, std::int64_t keys, const Take& take) {
  double built_in = 0;
  double mapped = 0;
  for (int turn = 0; turn < kTurns; ++turn) {
    const Pipeline ours = take(job_with(Ema{{.alpha = 0.1}}));
    const Pipeline theirs = take(job_with(ema_as_map(0.1)));
    built_in = std::max(built_in, ours.stats().rows_per_second());
    mapped = std::max(mapped, theirs.stats().rows_per_second());
    for (std::int64_t key = 0; turn == 0 && key < keys; ++key) {
      const std::vector<std::string> text{std::to_string(key)};
      if (ours.state(text) != theirs.state(text)) throw Error("the two differ at key " + text[0]);
    }
  }
  fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.2f}x |\n", how,
             fmt::group_digits(static_cast<std::uint64_t>(keys)), 1e9 / built_in, 1e9 / mapped,
             built_in / mapped);
}

struct Message {
  std::int64_t key = 0;
  double x = 0;
  STILLWELL_FIELDS(key, x)
};

struct Smooth {
  double smooth = 0;
  STILLWELL_FIELDS(smooth)
};

void measure(std::int64_t keys) {
  const Pool pool{keys};
  compare("`run`", keys, [&](const Job& job) {
    Pipeline pipeline{job};
    run(pipeline, pool, 2 * kPoolRows, {});
    return pipeline;
  });
  compare("`process`", keys, [&](const Job& job) {
    Pipeline pipeline{job};
    pipeline.process(Batch{}.add("key", pool.keys).add("x", pool.values));
    return pipeline;
  });
  compare("`Inlet::push`", keys, [&](const Job& job) {
    Pipeline pipeline{job};
    Inlet<Message, Smooth> inlet{pipeline};
    for (std::size_t i = 0; i < kPoolRows / 32; ++i) inlet.push({pool.keys[i], pool.values[i]});
    return pipeline;
  });
}

}  // namespace
}  // namespace stillwell::bench

int main() try {
  fmt::print(
      "| Call | Keys | Built-in, ns a row | Map, ns a row | Map's cost |\n|---|---|---|---|---|\n");
  stillwell::bench::measure(1'000);
  stillwell::bench::measure(1'000'000);
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
