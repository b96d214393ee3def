#include "stillwell/models/standard_scaler.hpp"

#include "features.hpp"

namespace stillwell {

detail::Scales detail::Scales::blank(std::size_t features) {
  return {std::vector<std::int64_t>(features), std::vector<double>(features),
          std::vector<double>(features)};
}

void detail::Scales::check(std::size_t features) const {
  require(count.size() == features && mean.size() == features && var.size() == features,
          "count, mean and var must have a number for each feature");
  require(std::ranges::all_of(count, detail::is_count), "each count must be from 0 to 2^62");
  require(std::ranges::all_of(mean, detail::is_usable), "no mean may be missing or past 1e145");
  require(detail::all_finite(var) && std::ranges::none_of(var, [](double x) { return x < 0; }),
          "no var may be missing or negative");
}

const Declaration<StandardScaler::Params>& StandardScaler::declaration() {
  static const auto declared =
      Declaration<Params>("standard_scaler", "Scales each input to mean 0 and variance 1.")
          .param("n_features", &Params::n_features, at_least(1).at_most(Components::kCapacity),
                 "The number of inputs, and so of outputs. Unless given: those of the stage, or in "
                 "Python of the first row; in C++, 1.")
          .counts_inputs()
          .param("with_std", &Params::with_std,
                 "Whether to divide by the standard deviation, or only to take away the mean.")
          .output("value", "Each input, scaled. Several are numbered from 0.")
          .details(
              "A value is scaled by the mean and population variance of its input's earlier "
              "values, and then learnt from, as by River's transform_one and then learn_one. The "
              "result is 0 until two of those differ. Inputs are independent: one that is missing, "
              "or past 1e145, gives a missing output and the others go on. The state's derived "
              "value is std. States merge. State: 24 bytes for each input.")
          .example({{"n_features", 3}}, 3)
          .example({{"with_std", false}});
  return declared;
}

StandardScaler::Output StandardScaler::update(State& state, Numbers inputs) const {
  Output output = missing();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const double x = inputs[i];
    if (!detail::is_usable(x)) continue;
    output.value[i] = params().with_std ? state.standardize(i, x) : x - state.mean[i];
    state.learn(i, x);
  }
  return output;
}

void StandardScaler::merge(State& into, const State& other) const {
  for (std::size_t i = 0; i < features(); ++i) {
    if (other.count[i] == 0) continue;
    const auto count = static_cast<double>(into.count[i] + other.count[i]);
    const double ours = static_cast<double>(into.count[i]) / count;
    const double theirs = static_cast<double>(other.count[i]) / count;
    const double gap = other.mean[i] - into.mean[i];
    into.var[i] = (ours * into.var[i]) + (theirs * other.var[i]) + (ours * gap * theirs * gap);
    // From the mean with more rows, so that the step is the small one.
    into.mean[i] = ours >= theirs ? into.mean[i] + (theirs * gap) : other.mean[i] - (ours * gap);
    into.count[i] += other.count[i];
  }
}

Value StandardScaler::derived(const State& state) const {
  Value::List deviations;
  for (const double var : state.var) deviations.emplace_back(std::sqrt(var));
  return Value::object({{"std", deviations}});
}

}  // namespace stillwell
