#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "commands.hpp"

namespace stillwell::detail::cli {
namespace {

/// Wraps text into indented lines of up to 100 characters.
std::string wrap(std::string_view text, std::size_t indent) {
  const std::size_t width = 100 - indent;
  std::string lines;
  while (!text.empty()) {
    const std::size_t end =
        text.size() <= width ? text.size() : std::min(text.rfind(' ', width), text.size());
    lines += fmt::format("{:{}}{}\n", "", indent, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string default_of(const ParamInfo& param) {
  if (param.required) return "required";
  return param.default_value.is_null() ? "optional" : param.default_value.json();
}

/// The operator's first example, as a `--stage` argument.
std::string example_of(const Catalogue::Entry& entry) {
  const Example& example = entry.info->examples.front();
  std::vector<std::string> parts;
  const bool names_inputs = !entry.make(example.arguments).signature().named_inputs.empty();
  for (std::size_t i = 1; !names_inputs && i <= example.inputs; ++i) {
    const auto& usual = entry.info->inputs;
    const std::string numbered = example.inputs == 1 ? "x" : fmt::format("x{}", i);
    parts.push_back(i <= usual.size() ? usual[i - 1].front() : numbered);
  }
  if (entry.input == InputKind::Observation) parts.emplace_back("target=y");
  for (const auto& [name, value] : example.arguments.as_object()) {
    parts.push_back(name + "=" + value.json());
  }
  return fmt::format("--stage 'out={}({})'", entry.info->name, fmt::join(parts, ", "));
}

/// Which parameters `--evolve` can change.
std::string evolution_of(const OperatorInfo& info) {
  std::vector<std::string> changes;
  for (const ParamInfo& param : info.params) {
    if (param.evolves == Evolves::Never) continue;
    changes.push_back((param.evolves == Evolves::Upward ? "a larger " : "") + param.name);
  }
  if (changes.empty()) return "";
  return fmt::format(" With --evolve, states are kept under a change to: {}.",
                     fmt::join(changes, ", "));
}

void print_text(const Catalogue::Entry& entry) {
  const OperatorInfo& info = *entry.info;
  fmt::print("{}: {}\n\n{}", info.name, info.help, wrap(info.details + evolution_of(info), 0));
  if (!info.params.empty()) fmt::print("\nParameters\n");
  for (const ParamInfo& param : info.params) {
    fmt::print("  {} ({}): {}\n{}", param.name, default_of(param), param.accepts(),
               wrap(param.help, 6));
  }
  fmt::print("\nOutputs\n");
  for (const OutputInfo& output : info.outputs) {
    fmt::print("  {}\n{}", output.name, wrap(output.help, 6));
  }
  fmt::print("\nExample\n  {}\n", example_of(entry));
}

void print_markdown(const Catalogue::Entry& entry) {
  const OperatorInfo& info = *entry.info;
  fmt::print("### {}\n\n{}\n{}\n", info.name, wrap(info.help, 0),
             wrap(info.details + evolution_of(info), 0));
  if (!info.params.empty()) {
    fmt::print("| Parameter | Default | Takes | Meaning |\n|---|---|---|---|\n");
    for (const ParamInfo& param : info.params) {
      fmt::print("| `{}` | {} | {} | {} |\n", param.name, default_of(param), param.accepts(),
                 param.help);
    }
    fmt::print("\n");
  }
  fmt::print("| Output | Meaning |\n|---|---|\n");
  for (const OutputInfo& output : info.outputs) {
    fmt::print("| `{}` | {} |\n", output.name, output.help);
  }
  fmt::print("\nExample: `{}`\n", example_of(entry));
}

/// A stage that a job can name like an operator. docs/windows.md has the reference for these.
struct StageKind {
  std::string_view name;
  std::string_view help;
  std::string_view details;
  std::string_view example;
};

constexpr std::array<StageKind, 3> kStageKinds{{
    {"window", "One row for each key and span of time, in place of the rows.",
     "Give every (1m, 1d, 1w, 1mo), with size for windows that overlap; or gap, for sessions; or "
     "during, a condition. Any operator that answers each row at once is an aggregate. A row has "
     "the key, the window's start as its time, start, end, late, and each aggregate's result.",
     "bar=window(every=1m, high=max(price), trades=count())"},
    {"silence", "An alarm row when a key has had no row for some time.",
     "It passes each row, and adds one with alarm true when a key has been silent for longer than "
     "after. The key's next row has resumed true. gap is the seconds since its previous row.",
     "quiet=silence(after=10m)"},
    {"lookup", "The cells that a table has for each row's key.",
     "table is a file with the stage's key columns, and each other column is an output. The table "
     "is kept in the store, where SQL can edit it.",
     "limits=lookup(table=limits.csv)"},
}};

struct Purpose {
  std::string_view title;
  /// The operators' names, in the order of the listing.
  std::string_view names;
};

constexpr std::array<Purpose, 12> kPurposes{{
    {"Totals and summaries", "count sum mean min max first last moments covariance circular_mean"},
    {"Distributions and sketches", "quantile histogram distinct top_k"},
    {"Rolling windows",
     "rolling_mean rolling_sum rolling_var rolling_std rolling_min rolling_max rolling_median "
     "rolling_quantile"},
    {"Exponential decay", "ema ew_sum ew_var ew_std"},
    {"Smoothing and filtering", "rolling_weighted savgol hampel kalman kinematic"},
    {"Meters and counters", "integral time_mean elapsed increase"},
    {"Market indicators", "rsi macd bollinger atr"},
    {"Positions", "gps geofence"},
    {"Alarms and change detection",
     "threshold changed sensor_check anomaly zscore cusum bocpd ks adwin page_hinkley "
     "half_space_trees"},
    {"Forecasting", "holt_winters seasonal"},
    {"Regression and classification",
     "linear_regression logistic_regression rls bayesian_regression standard_scaler metrics"},
    {"Preparing columns", "expr delta lag fill_forward"},
}};

struct OperatorGroup {
  std::string_view title;
  std::vector<const Catalogue::Entry*> entries;
};

/// The catalogue by purpose, with no empty group. A program's own operators come last.
std::vector<OperatorGroup> group_by_purpose(const Catalogue& catalogue) {
  std::vector<const Catalogue::Entry*> rest;
  rest.reserve(catalogue.entries().size());
  for (const Catalogue::Entry& entry : catalogue.entries()) rest.push_back(&entry);
  std::vector<OperatorGroup> groups;
  for (const Purpose& purpose : kPurposes) {
    const std::string names = fmt::format(" {} ", purpose.names);
    const auto place = [&](const Catalogue::Entry* it) {
      return names.find(" " + it->info->name + " ");
    };
    std::ranges::sort(rest, {}, [&](const auto* it) { return std::pair{place(it), it}; });
    const auto end = std::ranges::find(rest, std::string::npos, place);
    if (end != rest.begin()) groups.push_back({purpose.title, {rest.begin(), end}});
    rest.erase(rest.begin(), end);
  }
  if (!rest.empty()) groups.push_back({"Other operators", rest});
  return groups;
}

void print_reference(const std::vector<OperatorGroup>& groups) {
  fmt::print("\n| Purpose | Operators |\n|---|---|\n");
  for (const auto& [title, entries] : groups) {
    std::vector<std::string> links;
    links.reserve(entries.size());
    for (const auto* entry : entries)
      links.push_back(fmt::format("[`{0}`](#{0})", entry->info->name));
    fmt::print("| {} | {} |\n", title, fmt::join(links, ", "));
  }
  for (const auto& [title, entries] : groups) {
    fmt::print("\n## {}\n\n| Operator | What it gives |\n|---|---|\n", title);
    for (const auto* entry : entries) {
      fmt::print("| [`{0}`](#{0}) | {1} |\n", entry->info->name, entry->info->help);
    }
    for (const auto* entry : entries) {
      fmt::print("\n");
      print_markdown(*entry);
    }
  }
}

void print_listing(const std::vector<OperatorGroup>& groups) {
  for (const auto& [title, entries] : groups) {
    fmt::print("{}\n", title);
    for (const auto* entry : entries)
      fmt::print("  {:<21}{}\n", entry->info->name, entry->info->help);
    fmt::print("\n");
  }
  fmt::print("Stages that are not operators\n");
  for (const StageKind& kind : kStageKinds) fmt::print("  {:<21}{}\n", kind.name, kind.help);
}

}  // namespace

void ops(const std::optional<std::string>& name, bool markdown, const Catalogue& catalogue) {
  for (const StageKind& kind : kStageKinds) {
    if (name != kind.name) continue;
    fmt::print("{}: {}\n\n{}\nExample\n  --stage '{}'\n", kind.name, kind.help,
               wrap(kind.details, 0), kind.example);
    return;
  }
  if (name) {
    (markdown ? print_markdown : print_text)(catalogue.find(*name));
    return;
  }
  (markdown ? print_reference : print_listing)(group_by_purpose(catalogue));
}

}  // namespace stillwell::detail::cli
