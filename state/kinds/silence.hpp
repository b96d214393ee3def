#pragma once

#include "stillwell/core/any_operator.hpp"

namespace stillwell::detail {

/// The states of a `silence` stage.
class SilenceStates final : public StateArray {
 public:
  struct State {
    /// The time of the key's last row, and whether its silence since then has been reported.
    Time last = kNoTime;
    bool alarmed = false;
    STILLWELL_FIELDS(last, alarmed)
  };

  explicit SilenceStates(Duration limit) : after(limit) {}

  State& operator[](Slot slot) { return states_[slot]; }

  void resize(std::size_t slots) override;
  void reset(Slot slot) override { states_[slot] = {}; }
  [[nodiscard]] Plain plain() override { return plain_of(states_); }
  [[nodiscard]] bool is_blank(Slot slot) const override { return states_[slot].last == kNoTime; }
  void save(Slot slot, OutputArchive& archive) const override { archive(states_[slot]); }
  void load(Slot slot, InputArchive& archive) override { archive(states_[slot]); }
  [[nodiscard]] Time clock(Slot slot) const override { return states_[slot].last; }
  [[nodiscard]] Value show(Slot slot) const override;

  Duration after;

 private:
  LargeVector<State> states_;
};

}  // namespace stillwell::detail
