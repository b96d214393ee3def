// Runs operators through the typed C++ interface, on rows of `key seconds temp dewp humid` from
// standard input. Each row's outputs go to standard output as raw doubles, for a test to compare
// with Python's.

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>

#include "stillwell/models.hpp"
#include "stillwell/operators.hpp"

namespace sw = stillwell;
using namespace std::chrono_literals;

namespace {

double read_number() {
  std::string text;
  std::cin >> text;
  return std::strtod(text.c_str(), nullptr);
}

template <class Output>
void write(const Output& output) {
  sw::detail::for_each_column(output, [](const char*, int, auto value) {
    const double number = sw::detail::as_number(value);
    std::cout.write(reinterpret_cast<const char*>(&number), sizeof number);
  });
}

}  // namespace

int main() try {
  sw::Keyed delta{sw::Delta{{.periods = 2}}};
  sw::Keyed changed{sw::Changed{{.deadband = 2}}};
  sw::Keyed mean{sw::Mean{}};
  sw::Keyed ema{sw::Ema{{.alpha = 0.1}}};
  sw::Keyed timed_ema{sw::Ema{{.halflife = 3h}}};
  sw::Keyed rolling_mean{sw::RollingMean{{.window = "1d"}}};
  sw::Keyed rolling_std{sw::RollingStd{{.window = 24}}};
  sw::Keyed kalman{sw::Kalman{{.F = {{1, 1}, {0, 1}}, .H = {1, 0}, .Q = 0.1, .R = 2, .P0 = 100}}};
  sw::Keyed ks{sw::Ks{{.window = 12, .reference_size = 30}}};
  sw::Keyed rls{sw::Rls{{.forgetting = 0.99}}};
  sw::Keyed cusum{sw::Cusum{{.threshold = 8, .mean = 55, .std = 18}}};
  sw::Keyed chain{sw::Kalman{}.pick("innovation") | sw::Cusum{}};

  std::string key;
  for (std::int64_t seconds = 0; std::cin >> key >> seconds;) {
    const sw::Time time{std::chrono::seconds{seconds}};
    const double temp = read_number();
    const double dewp = read_number();
    const double humid = read_number();
    write(delta.update(key, temp));
    write(changed.update(key, temp));
    write(mean.update(key, temp));
    write(ema.update(key, temp));
    write(timed_ema.update(key, temp, time));
    write(rolling_mean.update(key, temp, time));
    write(rolling_std.update(key, temp));
    write(kalman.update(key, temp));
    write(ks.update(key, temp));
    write(rls.update(key, {temp, dewp}, humid));
    write(cusum.update(key, temp));
    write(chain.update(key, temp));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
