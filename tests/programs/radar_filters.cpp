// Tracks a target that drag slows down, by its range and bearing, on rows of `seconds range
// bearing` from standard input. The arguments are `ekf` or `ukf`, and `timed` or `steps`. Each
// row's outputs, and then a forecast, go to standard output as raw doubles. It fails if the filter
// breaks a law of operators, or if a pipeline gives other results than a stream.

#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "stillwell/models/ekf.hpp"
#include "stillwell/models/ukf.hpp"
#include "stillwell/state/pipeline.hpp"
#include "stillwell/testing/conformance.hpp"

namespace sw = stillwell;

namespace {

/// East, north and their velocities.
using State = sw::Vector<4>;
using Reading = sw::Vector<2>;

constexpr double kDrag = 0.001;

State move(const State& x, double dt) {
  const double kept = 1 / (1 + (kDrag * dt * std::hypot(x[2], x[3])));
  return {x[0] + (x[2] * dt), x[1] + (x[3] * dt), x[2] * kept, x[3] * kept};
}

sw::Matrix<4> move_jacobian(const State& x, double dt) {
  const double speed = std::hypot(x[2], x[3]);
  const double kept = 1 / (1 + (kDrag * dt * speed));
  const double c = -kDrag * dt * kept * kept / speed;
  return sw::Matrix<4>{{1, 0, dt, 0},
                       {0, 1, 0, dt},
                       {0, 0, kept + (c * x[2] * x[2]), c * x[2] * x[3]},
                       {0, 0, c * x[2] * x[3], kept + (c * x[3] * x[3])}};
}

sw::Matrix<2, 4> sense_jacobian(const State& x) {
  const double r = std::hypot(x[0], x[1]);
  return sw::Matrix<2, 4>{{x[0] / r, x[1] / r, 0, 0}, {-x[1] / r / r, x[0] / r / r, 0, 0}};
}

template <class Params>
Params with_model(Params params) {
  params.f = move;
  params.h = [](const State& x) { return Reading{std::hypot(x[0], x[1]), std::atan2(x[1], x[0])}; };
  params.Q = [](double dt) { return sw::Matrix<4>{(dt * State{0.1, 0.1, 0.5, 0.5}).asDiagonal()}; };
  params.R = sw::Matrix<2>{{4, 0.005}, {0.005, 1e-4}};
  params.x0 = State{-500, 200, 1, -8};
  params.P0 = State{400, 400, 25, 25}.asDiagonal();
  params.residual = [](const Reading& a, const Reading& b) {
    return Reading{a[0] - b[0], std::remainder(a[1] - b[1], 2 * std::numbers::pi)};
  };
  return params;
}

double read_number() {
  std::string text;
  std::cin >> text;
  return std::strtod(text.c_str(), nullptr);
}

void write(const auto& output) {
  sw::detail::for_each_column(output, [](const char*, int, double number) {
    std::cout.write(reinterpret_cast<const char*>(&number), sizeof number);
  });
}

template <class Op>
void run(const Op& op) {
  for (const std::string& failure : sw::testing::check_operator(op, 2)) {
    throw std::runtime_error(failure);
  }

  sw::Stream stream{op};
  std::vector<sw::Time> times;
  std::vector<double> ranges;
  std::vector<double> bearings;
  std::vector<double> easts;
  for (std::int64_t seconds = 0; std::cin >> seconds;) {
    times.emplace_back(std::chrono::seconds{seconds});
    ranges.push_back(read_number());
    bearings.push_back(read_number());
    const auto output = stream.update({ranges.back(), bearings.back()}, times.back());
    easts.push_back(output.x[0]);
    write(output);
  }
  write(stream.forecast(op.needs_time() ? sw::Extent{"3s"} : sw::Extent{1}).front());

  sw::Pipeline pipeline{{.time = "time", .stages = {{"track", op, {"range", "bearing"}}}}};
  const sw::Results results = pipeline.process(
      sw::Batch{}.add("time", times).add("range", ranges).add("bearing", bearings));
  const auto piped = results.numbers("track_x0");
  if (!sw::testing::detail::same_bits({piped.begin(), piped.end()}, easts)) {
    throw std::runtime_error("a pipeline differs from a stream");
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const bool timed = words.at(1) == "timed";
  if (words.at(0) == "ekf") {
    run(sw::Ekf<4, 2>{with_model<sw::EkfParams<4, 2>>(
        {.F = move_jacobian, .H = sense_jacobian, .timed = timed})});
  } else {
    run(sw::Ukf<4, 2>{
        with_model<sw::UkfParams<4, 2>>({.timed = timed, .alpha = 0.5, .kappa = -1})});
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
