#include "stillwell/operators/distinct.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numbers>
#include <utility>

#include "core/data/checksum.hpp"

namespace stillwell {
namespace {

std::uint64_t hash_of_scalar(Scalar x) {
  if (!x.text.empty()) return detail::hash_bytes(x.text);
  return detail::hash_bytes({reinterpret_cast<const char*>(&x.number), sizeof x.number}, 1);
}

bool raise_register(Distinct::State& state, std::size_t index, std::uint8_t rank) {
  if (rank <= state.registers[index]) return false;
  --state.ranks[std::exchange(state.registers[index], rank)];
  ++state.ranks[rank];
  return true;
}

/// Ertl's correction for the share x of empty registers: x + sum of x^(2^k) 2^(k-1), for k >= 1.
double empty_register_term(double x) {
  double sum = x;
  double weight = 1;
  for (int k = 1; k <= 32 && x > 0; ++k) {
    x *= x;
    sum += x * weight;
    weight *= 2;
  }
  return sum;
}

}  // namespace

const Declaration<Distinct::Params>& Distinct::declaration() {
  static const auto declared =
      Declaration<Params>("distinct", "The number of distinct numbers or texts so far.")
          .param("precision", &Params::precision, at_least(6).at_most(18),
                 "The sketch has m = 2^precision registers. Each 2 more halve the error.")
          .param("as_text", &Params::as_text,
                 "Count a file's markers of missing values, such as NA, as texts.")
          .output("value", "The count, as a whole number.")
          .details(
              "Up to m / 16 values, 1,024 by default, it keeps their 64-bit hashes, and the count "
              "is exact unless two collide. After that it is a HyperLogLog sketch with Ertl's "
              "estimator, whose standard error is 1.04 / sqrt(m), 0.81% by default, however often "
              "values repeat. 7, 7.0 and the text 7 are one value, and 007 is another. States can "
              "be merged, and the result is that of one run over both inputs. State: 8 bytes a "
              "value, and then about m bytes.")
          .example({})
          .example({{"precision", 8}});
  return declared;
}

double Distinct::update(State& state, Scalar x) const {
  if (x.text.empty() && is_missing(x.number)) return kMissing;
  if (add(state, hash_of_scalar(detail::identity_of(x)))) state.value = estimate(state);
  return state.value;
}

void Distinct::merge(State& into, const State& other) const {
  for (const std::uint64_t hash : other.hashes) add(into, hash);
  if (!other.registers.empty() && into.registers.empty()) make_registers(into);
  for (std::size_t i = 0; i < other.registers.size(); ++i) {
    raise_register(into, i, other.registers[i]);
  }
  into.value = estimate(into);
}

bool Distinct::add(State& state, std::uint64_t hash) const {
  if (!state.registers.empty()) return add_to_registers(state, hash);
  const auto place = std::ranges::lower_bound(state.hashes, hash);
  if (place != state.hashes.end() && *place == hash) return false;
  if (state.hashes.size() < most_hashes()) {
    state.hashes.insert(place, hash);
  } else {
    make_registers(state);
    add_to_registers(state, hash);
  }
  return true;
}

bool Distinct::add_to_registers(State& state, std::uint64_t hash) const {
  const auto zeros = static_cast<std::size_t>(std::countl_zero(hash << params().precision));
  return raise_register(state, hash >> (64 - params().precision),
                        static_cast<std::uint8_t>(std::min(zeros + 1, top_rank())));
}

void Distinct::make_registers(State& state) const {
  state.registers.assign(size(), 0);
  state.ranks.assign(top_rank() + 1, 0);
  state.ranks[0] = static_cast<std::int32_t>(size());
  for (const std::uint64_t hash : std::exchange(state.hashes, {})) add_to_registers(state, hash);
}

// Ertl, "New cardinality estimation algorithms for HyperLogLog sketches" (2017). Its correction for
// full registers is left out, because it matters only near 2^64 values.
double Distinct::estimate(const State& state) const {
  if (state.registers.empty()) return static_cast<double>(state.hashes.size());
  const auto m = static_cast<double>(size());
  double sum = 0;
  for (std::size_t rank = top_rank(); rank > 0; --rank) sum = (sum + state.ranks[rank]) / 2;
  sum += m * empty_register_term(state.ranks[0] / m);
  return std::max(std::round(m * m / (2 * std::numbers::ln2 * sum)),
                  static_cast<double>(most_hashes() + 1));
}

Value Distinct::derived(const State& state) const {
  const double error = 1.04 / std::sqrt(static_cast<double>(size()));
  return Value::object({{"relative_error", state.registers.empty() ? 0.0 : error}});
}

void Distinct::check(const State& state) const {
  if (state.registers.empty()) {
    require(state.hashes.size() <= most_hashes() && state.ranks.empty(),
            "without registers, there must be few hashes and no ranks");
    require(std::ranges::adjacent_find(state.hashes, std::greater_equal{}) == state.hashes.end(),
            "hashes must rise");
  } else {
    require(state.registers.size() == size() && state.hashes.empty(),
            "there must be 2^precision registers, and then no hashes");
    std::vector<std::int32_t> ranks(top_rank() + 1);
    for (const std::uint8_t rank : state.registers) {
      require(rank <= top_rank(), "a register is too large");
      ++ranks[rank];
    }
    require(ranks == state.ranks, "ranks must count the registers");
  }
  require(state.value == estimate(state), "value must be the sketch's estimate");
}

}  // namespace stillwell
