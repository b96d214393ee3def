#include "stillwell/core/any_operator.hpp"

#include <utility>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "stillwell/core/erase.hpp"

namespace stillwell {
namespace {

// A sealed state is: the magic, one byte of format version, the operator's identity as a value
// with its length, the state's bytes, and a checksum of all that.
constexpr std::string_view kMagic = "SWST";
constexpr unsigned char kFormat = 1;

}  // namespace

namespace detail {

Emitted::Emitted(std::span<const OutputColumn> outputs) {
  for (const OutputColumn& output : outputs) columns.emplace_back(output.type);
}

void Emitted::clear() {
  causes.clear();
  times.clear();
  for (OwnedColumn& column : columns) column.clear();
}

void SlotArray::load_bytes(Slot slot, std::string_view bytes) {
  InputArchive archive{bytes};
  load(slot, archive);
  archive.bytes.expect_end();
}

std::size_t SlotArray::memory(Slot slot) {
  constexpr std::size_t kOverhead = 96;
  if (const std::size_t size = plain().size; size > 0) return size;
  OutputArchive archive;
  if (!is_blank(slot)) save(slot, archive);
  return kOverhead + (3 * archive.bytes.size());  // Allows for spare capacity and caches.
}

void StateArray::update(const BatchInput& /*input*/, BatchOutput /*output*/) {
  throw UsageError("this operator does not give one result for each row at once");
}

void StateArray::compute(const BatchInput& input, std::span<OwnedColumn> outputs) {
  thread_local std::vector<void*> cells;
  cells.clear();
  for (OwnedColumn& column : outputs) {
    column.resize(input.rows);
    cells.push_back(column.at(0));
  }
  update(input, cells);
}

void StateArray::feed(const BatchInput& input, Emitted& emitted) {
  std::vector<void*> cells;
  for (OwnedColumn& column : emitted.columns) {
    column.resize(emitted.size() + input.rows);
    cells.push_back(column.at(emitted.size()));
  }
  update(input, cells);
  for (std::uint32_t i = 0; i < input.rows; ++i) {
    emitted.causes.push_back(i);
    emitted.times.push_back(input.times != nullptr ? input.times[i] : kNoTime);
  }
}

Value by_column(const std::vector<OutputColumn>& columns, const std::vector<double>& numbers) {
  Value lists;
  for (std::size_t c = 0; c < columns.size(); ++c) {
    Value::List list;
    for (std::size_t i = c; i < numbers.size(); i += columns.size()) list.emplace_back(numbers[i]);
    lists.set(columns[c].name, std::move(list));
  }
  return lists;
}

void throw_late_row(Time time, Time newest) {
  throw InputError(fmt::format(
      "the time {} is late: the operator has already seen a row at {}. Sort the rows by time, or "
      "run it in a pipeline with max_delay",
      format_time(time), format_time(newest)));
}

Value Signature::identity() const {
  Value identity = description;
  identity.set("state_version", state_version);
  identity.set("schema", schema);
  return identity;
}

Value Signature::with_raised_limits(Value stored) const {
  const auto raise = [](Value& step, const Value& ours, const OperatorInfo* info) {
    if (info == nullptr || step["op"] != ours["op"]) return;
    for (const ParamInfo& param : info->params) {
      if (param.evolves == Evolves::Limit && step[param.name].is_number() &&
          step[param.name].as_number() < ours[param.name].as_number()) {
        step.set(param.name, ours[param.name]);
      }
    }
  };
  if (declared.size() == 1) {
    raise(stored, description, declared.front());
  } else if (!declared.empty() && stored["steps"].is<Value::List>()) {
    Value::List steps = stored["steps"].as_list();
    for (std::size_t i = 0; i < std::min(steps.size(), declared.size()); ++i) {
      raise(steps[i], description["steps"].as_list()[i], declared[i]);
    }
    stored.set("steps", std::move(steps));
  }
  return stored;
}

void Signature::check_call(std::size_t inputs, bool has_target, bool has_time) const {
  arity.check(inputs, name());
  if (has_target != (input == InputKind::Observation)) {
    throw UsageError(name() + (has_target ? " takes no target" : " needs a target"));
  }
  if (needs_time && !has_time) {
    throw UsageError(name() + " measures durations, so it needs each row's time");
  }
}

void Signature::check_merge(const Signature& other) const {
  if (!can_merge) {
    throw UsageError(name() + ", as configured, has states that cannot be merged");
  }
  const auto lines =
      differences(other.with_raised_limits(description), with_raised_limits(other.description));
  if (!lines.empty()) {
    throw UsageError(
        fmt::format("only the same operator can be merged ({})", fmt::join(lines, "; ")));
  }
}

void Signature::check_horizon(Extent horizon) const {
  constexpr Range kRows = at_least(1).at_most(1'000'000).whole();
  if (!can_forecast) throw UsageError(name() + " makes no forecasts");
  if (needs_time && horizon.duration() <= Duration{}) {
    throw UsageError(name() + ": horizon must be a positive duration, such as 10s");
  }
  if (!needs_time && !kRows.contains(horizon.rows())) {
    throw UsageError(name() + ": horizon must be a whole number of rows in " + kRows.text());
  }
}

}  // namespace detail

void Arity::refuse(std::size_t inputs, std::string_view name) const {
  const std::string wanted =
      least == most ? std::to_string(least) : fmt::format("{} to {}", least, most);
  throw UsageError(
      fmt::format("{} takes {} input{}, not {}", name, wanted, most == 1 ? "" : "s", inputs));
}

AnyOperator::AnyOperator(detail::Signature signature, Factory make_states)
    : AnyOperator(std::move(signature), std::move(make_states), {}) {}

AnyOperator::AnyOperator(detail::Signature signature, Factory make_states,
                         std::vector<AnyOperator> steps)
    : shared_(std::make_shared<const Shared>(
          Shared{std::move(signature), std::move(make_states), std::move(steps)})) {}

std::string AnyOperator::initial_state() const {
  const std::unique_ptr<detail::StateArray> states = make_states();
  states->resize(1);
  detail::OutputArchive archive;
  states->save(0, archive);
  return std::string{archive.bytes.view()};
}

std::unique_ptr<detail::StateArray> AnyOperator::load_one(std::string_view bytes) const {
  std::unique_ptr<detail::StateArray> states = make_states();
  states->resize(1);
  states->load_bytes(0, bytes);
  return states;
}

std::string AnyOperator::seal(std::string_view state) const {
  const std::string identity = detail::encode_value(signature().identity());
  detail::Buffer out;
  out.append(kMagic);
  out.append(static_cast<char>(kFormat));
  detail::append_text_with_length(out, identity);
  out.append(state);
  out.append(detail::checksum(kMagic, out.view()));
  return std::string{out.view()};
}

std::string AnyOperator::unseal(std::string_view sealed) const {
  if (!sealed.starts_with(kMagic)) throw StoreError("these bytes are not a saved Stillwell state");
  const auto format =
      static_cast<unsigned char>(detail::ByteReader{sealed}.take(kMagic.size() + 1).back());
  if (format != kFormat) {
    throw StoreError(fmt::format("the saved state has format {}, and this release reads format {}",
                                 format, kFormat));
  }
  detail::ByteReader in{detail::verified(kMagic, sealed)};
  in.take(kMagic.size() + 1);
  Value identity = signature().with_raised_limits(detail::decode_value(in.take_text()));
  std::string state{in.take_rest()};
  if (const Value& schema = signature().schema; identity["schema"] != schema) {
    if (auto grown =
            detail::with_added_fields(identity["schema"], state, schema, initial_state())) {
      state = *std::move(grown);
      identity.set("schema", schema);
    }
  }
  if (const auto lines = detail::differences(identity, signature().identity()); !lines.empty()) {
    throw StoreError(
        fmt::format("the state was saved by another operator ({})", fmt::join(lines, "; ")));
  }
  return state;
}

}  // namespace stillwell
