#include "state/kinds/silence.hpp"

#include "stillwell/state/window.hpp"

namespace stillwell {

void detail::SilenceStates::resize(std::size_t slots) {
  make_room(states_, slots);
  states_.resize(slots);
}

Value detail::SilenceStates::show(Slot slot) const {
  OutputArchive archive;
  save(slot, archive);
  return decode_fields(schema_of<State>(), archive.bytes.view());
}

AnyOperator silence(Duration after) {
  if (after <= Duration{}) throw UsageError("silence: after must be more than 0");
  return {{.description = Value::object({{"op", "silence"}, {"after", format_duration(after)}}),
           .schema = schema_of<detail::SilenceStates::State>(),
           .state_version = 1,
           .input = detail::InputKind::Numbers,
           .arity = {0, 0},
           .needs_time = true,
           .outputs = {{"alarm", OutputType::Flag}, {"resumed", OutputType::Flag}, {"gap"}},
           .emit_mode = detail::EmitMode::Silence,
           .has_timers = true},
          [after] { return std::make_unique<detail::SilenceStates>(after); }};
}

}  // namespace stillwell
