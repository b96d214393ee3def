// A program with its own event loop. It runs CUSUM on a Kalman filter's innovation, for each pump.
//
// Usage: event_loop STORE READINGS
//
// It takes made-up readings up to the given count, and prints each alarm. Run it again with a
// higher count, and it goes on from its last commit.

#include <cstdint>
#include <exception>
#include <iostream>
#include <random>
#include <string>

#include <stillwell/models.hpp>
#include <stillwell/operators.hpp>
#include <stillwell/state/inlet.hpp>

namespace sw = stillwell;

namespace {

struct Reading {
  std::string pump;
  std::int64_t number = 0;
  double pressure = 0;
  STILLWELL_FIELDS(pump, number, pressure)
};

struct Verdict {
  std::string pump;
  std::int64_t number = 0;
  bool shift_alarm = false;
  STILLWELL_FIELDS(pump, number, shift_alarm)
};

/// Stands in for a feed that can seek. From reading 3,000 on, pump-1 loses pressure.
Reading receive(std::int64_t number) {
  std::mt19937_64 random{static_cast<std::uint64_t>(number)};
  double noise = -3;
  for (int i = 0; i < 6; ++i) noise += static_cast<double>(random() >> 11U) * 0x1p-53;
  const bool leaks = number % 3 == 1 && number >= 3000;
  return {"pump-" + std::to_string(number % 3), number, (leaks ? 47 : 50) + noise};
}

/// Rows are shown only once they are committed, and confirmed only once they are shown. A crash in
/// between shows them again, so a reader that minds can go by their numbers.
void deliver(sw::Pipeline& pipeline, sw::Inlet<Reading, Verdict>& inlet) {
  pipeline.commit();
  for (const Verdict& verdict : inlet.pending()) {
    if (verdict.shift_alarm) std::cout << verdict.pump << " shifted at " << verdict.number << '\n';
  }
  std::cout.flush();
  pipeline.confirm();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw sw::UsageError("usage: event_loop STORE READINGS");
  const auto detector =
      sw::Kalman{{.Q = 1e-4, .R = 0.5, .x0 = 50}}.pick("innovation") | sw::Cusum{};
  sw::Pipeline pipeline{{.key = {"pump"}, .stages = {{"shift", detector, {"pressure"}}}},
                        sw::open_store(argv[1])};
  sw::Inlet<Reading, Verdict> inlet{pipeline};
  deliver(pipeline, inlet);

  const sw::Value resume = pipeline.offsets()["feed"];
  const std::int64_t end = std::stoll(argv[2]);
  for (std::int64_t next = resume.is_null() ? 0 : resume.as_integer(); next < end; ++next) {
    inlet.push(receive(next), {{"feed", next + 1}});
    if ((next + 1) % 500 == 0) deliver(pipeline, inlet);
  }
  deliver(pipeline, inlet);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
