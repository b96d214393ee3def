#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "state/working.hpp"

namespace stillwell::detail {

/// A row that is refused, before the stages or by a handler.
struct Fault {
  /// The input row that it is, or that released it.
  std::uint32_t cause = 0;
  Problem problem{};
  /// Empty in a job whose rows carry none.
  std::string record{};
  Ticket ticket{};
  /// What the handler threw, and whether that was an `Interrupt`.
  std::exception_ptr thrown{};
  bool is_interrupt = false;
};

/// Thrown, inside the engine only, once `Attempt::fault` is set.
class Faulted : public std::exception {};

/// One try at running some rows, which may be undone.
struct Attempt {
  /// Tells it from every other.
  std::uint64_t number = 0;
  /// The rows to leave out, because a handler threw for them in an earlier attempt.
  std::vector<Fault> skipped;
  /// The rows refused before the stages, where there are rejects to take them.
  std::vector<Fault> rejected;
  bool has_rejects = false;
  std::optional<Fault> fault;

  [[nodiscard]] bool skips(Ticket ticket) const {
    return std::ranges::count(skipped, ticket, &Fault::ticket) > 0;
  }
  [[noreturn]] void fail(Fault found) {
    fault = std::move(found);
    throw Faulted{};
  }
};

/// What the parts of an engine share.
struct Context {
  const Job* job;
  const Plan* plan;
  Working* working;
  Attempt* attempt;
};

/// Gives tickets to the rows that leave one hold.
class TicketOffice {
 public:
  explicit TicketOffice(std::int32_t place) : next_{place} {}

  /// Nothing if the row is to be left out.
  std::optional<Ticket> issue(const Attempt& attempt, std::uint32_t cause) {
    const bool is_same = attempt_ == attempt.number && cause_ == cause;
    next_.which = is_same ? next_.which + 1 : 0;
    attempt_ = attempt.number;
    cause_ = cause;
    return attempt.skips(next_) ? std::nullopt : std::optional{next_};
  }

 private:
  Ticket next_;
  std::uint64_t attempt_ = 0;
  std::uint32_t cause_ = 0;
};

/// The end of a stretch of one key's rows: whatever waits for more of them is released.
struct Closing {
  enum class Reason : std::uint8_t { Drain, Idle, Expiry };

  Reason reason;
  Slot slot;
  std::uint32_t cause;
  /// For an expiry: the time and the sequence number of the row that starts afresh. The timers
  /// that it passes still fire on the old state.
  Time time = kNoTime;
  std::uint64_t sequence = 0;
};

/// A stage at work.
class Step {
 public:
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  /// Replaces the flow with what leaves the stage, which is valid until the next call. `closing`,
  /// unless null, comes after the flow's rows. Returns how many rows stepped back in time.
  virtual std::size_t run(Flow& flow, const Closing* closing) = 0;

  [[nodiscard]] StateArray& states() const { return *states_; }

 protected:
  Step(const Context& context, std::size_t index);

  /// The flow as the operator takes it, valid until the next call.
  BatchInput input_of(const Flow& flow);
  [[nodiscard]] std::size_t count_steps_back() const;
  /// Makes the stage's second table.
  Holds& add_holds(std::vector<Holds*>& to) const;

  Context context_;
  std::size_t index_;
  const Stage* stage_;

 private:
  StateArray* states_;
  std::vector<const double*> numbers_;
  std::vector<std::vector<double>> converted_;
  std::vector<Scalar> scalars_;
  Buffer digits_;
  std::vector<std::uint8_t> stepped_back_;
};

/// Adds the stage's tables to the working state.
std::unique_ptr<Step> make_step(const Context& context, std::size_t index);
std::unique_ptr<Step> make_map_step(const Context& context, std::size_t index);

}  // namespace stillwell::detail
