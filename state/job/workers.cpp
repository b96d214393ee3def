#include "stillwell/state/workers.hpp"

#include <cmath>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"

namespace stillwell {
namespace {

[[noreturn]] void refuse(const Value& found) {
  throw UsageError(fmt::format("expected a number of workers from 1 to {}, or auto; found {}",
                               WorkerCount::kMost, found.json()));
}

}  // namespace

WorkerCount::WorkerCount(std::int64_t count) : count_(count) {
  if (count < 1 || count > kMost) refuse(count);
}

WorkerCount WorkerCount::from_value(const Value& value) {
  if (value == Value{"auto"}) return automatic();
  const double count = value.is_number() ? value.as_number() : 0;
  if (std::abs(count) > kMost || count != std::trunc(count) || count == 0) refuse(value);
  return static_cast<std::int64_t>(count);
}

Value WorkerCount::value() const { return count_ ? Value{*count_} : Value{"auto"}; }

Value Rescaled::value() const {
  return Value::object(
      {{"from", from}, {"to", to}, {"shards_moved", shards_moved}, {"load_moved", load_moved}});
}

}  // namespace stillwell
