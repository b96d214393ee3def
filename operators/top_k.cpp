#include "stillwell/operators/top_k.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <utility>

namespace stillwell {
namespace {

auto find_counter(std::vector<TopK::Counter>& counters, double number, std::string_view text) {
  if (!is_missing(number)) return std::ranges::find(counters, number, &Label::number);
  return std::ranges::find_if(counters, [&](const Label& it) { return it.text == text; });
}

}  // namespace

const Declaration<TopK::Params>& TopK::declaration() {
  static const auto declared =
      Declaration<Params>("top_k", "The most frequent numbers or texts so far, with their counts.")
          .param("k", &Params::k, at_least(1).at_most(Labels::kCapacity),
                 "How many values to output.")
          .param("size", &Params::size, at_least(1).at_most(10'000),
                 "How many values to keep count of. It must be at least k.")
          .param("as_text", &Params::as_text,
                 "Count a file's markers of missing values, such as NA, as texts.")
          .output("value",
                  "The values, most frequent first: value0, value1 and so on, or value if k is 1.")
          .output("count", "Their counts, numbered in the same way.")
          .details(
              "It is the Space-Saving sketch of Metwally, Agrawal and El Abbadi. Counts are exact "
              "up to size distinct values. After n rows, a count is never too low, and is too high "
              "by at most n / size, and every value that occurred more often than that has a "
              "counter. The state has all counters, each with its own error. Places are missing "
              "until there are k values, and ties are in no particular order. Values are compared "
              "as "
              "in distinct. States can be merged, with the same bound. A "
              "row costs O(size) at worst. State: 25 bytes a counter, and its text.")
          .example({})
          .example({{"k", 1}, {"size", 8}});
  return declared;
}

TopK::TopK(Params given) : OperatorBase(given) {
  if (size() < k()) refuse("size must be at least k");
}

TopK::Output TopK::update(State& state, Scalar x) const {
  Output output = missing();
  if (x.text.empty() && is_missing(x.number)) return output;

  std::vector<Counter>& counters = state.counters;
  const double number = detail::identity_of(x).number;
  auto counter = find_counter(counters, number, x.text);
  if (counter == counters.end()) {
    if (counters.size() < size()) counters.emplace_back();
    counter = counters.end() - 1;
    counter->number = number;
    counter->text = x.text;
    counter->error = counter->count;
  }
  // Only the first of equal counts can grow without breaking the order.
  const auto first =
      std::ranges::lower_bound(counters, counter->count, std::greater{}, &Counter::count);
  if (first != counter) std::iter_swap(first, counter);
  ++first->count;
  ++state.total;

  for (std::size_t i = 0; i < std::min(k(), counters.size()); ++i) {
    output.value[i] = static_cast<const Label&>(counters[i]);
    output.count[i] = static_cast<double>(counters[i].count);
  }
  return output;
}

// Each side adds its upper bound for a value, which is `uncounted` if it has no counter for it. The
// largest `size` sums add up to at most the total, so the bound of total / size still holds.
void TopK::merge(State& into, const State& other) const {
  const std::int64_t ours = uncounted(into);
  const std::int64_t theirs = uncounted(other);
  std::vector<Counter>& counters = into.counters;
  for (Counter& counter : counters) {
    counter.count += theirs;
    counter.error += theirs;
  }
  for (const Counter& added : other.counters) {
    const auto found = find_counter(counters, added.number, added.text);
    if (found == counters.end()) {
      counters.push_back({added, added.count + ours, added.error + ours});
    } else {
      found->count += added.count - theirs;
      found->error += added.error - theirs;
    }
  }
  std::multimap<std::int64_t, Counter, std::greater<>> by_count;  // Ties keep their order.
  for (const Counter& counter : counters) by_count.emplace(counter.count, counter);
  std::ranges::copy(by_count | std::views::values, counters.begin());
  counters.resize(std::min(counters.size(), size()));
  into.total += other.total;
}

Value TopK::derived(const State& state) const {
  Value::List top;
  top.reserve(k());
  for (const Counter& it : std::span{state.counters}.first(std::min(k(), state.counters.size()))) {
    top.push_back(Value::object(
        {{"value", it.text.empty() ? Value{it.number} : Value{it.text}}, {"count", it.count}}));
  }
  const bool is_exact = std::ranges::all_of(state.counters, std::logical_not{}, &Counter::error);
  return Value::object({{"top", top}, {"max_error", is_exact ? 0 : uncounted(state)}});
}

void TopK::check(const State& state) const {
  require(state.total >= 0 && state.total < std::int64_t{1} << 62, "total is out of range");
  require(state.counters.size() <= size(), "there are more counters than size");
  require(std::ranges::is_sorted(state.counters, std::greater{}, &Counter::count),
          "counters must be in falling order of count");
  for (const Counter& it : state.counters) {
    require(it.error >= 0 && it.error < it.count && it.count <= state.total,
            "a count must be above its error, and at most the total");
    require(!it.text.empty() || !is_missing(it.number), "a counter needs a number or a text");
  }
}

}  // namespace stillwell
