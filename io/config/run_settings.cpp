#include "io/config/run_settings.hpp"

#include <algorithm>

#include "stillwell/core/text.hpp"

namespace stillwell {
namespace detail {
namespace {

/// A port, or a marker such as -999, is naturally written as a number.
std::string setting_text(const Value& value) {
  return value.is_number() ? value.json() : value.as_string();
}

void read_field(const Value& value, bool* out) { *out = value.as_bool(); }
void read_field(const Value& value, auto* text) { *text = setting_text(value); }
void read_field(const Value& value, std::vector<std::string>* out) {
  const Value::List items = value.is<Value::List>() ? value.as_list() : Value::List{value};
  out->clear();
  std::ranges::transform(items, std::back_inserter(*out), setting_text);
}

Value field_value(const bool* flag) { return *flag ? Value{true} : Value{}; }
Value field_value(const std::string* text) { return text->empty() ? Value{} : Value{*text}; }
Value field_value(const std::optional<std::string>* text) {
  return *text ? Value{**text} : Value{};
}
Value field_value(const std::vector<std::string>* texts) {
  return texts->empty() ? Value{} : Value::strings(*texts);
}

/// The member at the end of a path of members.
template <auto... Members>
RunSetting::Field field_at(RunSettings& settings) {
  return &(settings.*....*Members);
}

template <auto Member>
constexpr auto kOfDialect = field_at<&RunSettings::dialect, Member>;

using enum RunSetting::Trait;

constexpr RunSetting kRunSettings[] = {
    {"input", field_at<&RunSettings::input>, "PATH",
     "A file, folder, glob or URL; several are merged (standard input)", Path, "-i"},
    {"state", field_at<&RunSettings::state>, "DIR|URL",
     "The store to commit to, and to resume from", Path | NeedsRestart},
    {"rejects", field_at<&RunSettings::rejects>, "FILE",
     "Where bad rows go, instead of stopping the run", Path},
    {"follow", field_at<&RunSettings::follow>, "", "Wait for more input, until stopped by a signal",
     0, "!--no-follow"},
    {"keep_open", field_at<&RunSettings::keep_open>, "",
     "Keep held rows and a partial line for a later run"},
    {"commit_interval", field_at<&RunSettings::commit_interval>, "DURATION",
     "Minimum time between commits (100ms)"},
    {"evolve", field_at<&RunSettings::change, &JobChange::evolve>, "",
     "Keep the states across compatible parameter changes"},
    {"reset", field_at<&RunSettings::change, &JobChange::reset>, "STAGE",
     "Drop a stage's states; may be repeated"},
    {"group", field_at<&RunSettings::group>, "NAME",
     "Share a topic's partitions and a PostgreSQL store with others", Expands | NeedsRestart},
    {"listen", field_at<&RunSettings::listen>, "[HOST:]PORT",
     "Serve the explorer, the API and metrics, on loopback by default",
     Expands | NeedsRestart | Shown},
    {"token_file", field_at<&RunSettings::token_file>, "FILE",
     "The access token; overrides STILLWELL_TOKEN", Path | NeedsRestart},
    {"input_format", field_at<&RunSettings::input_format>, "FORMAT",
     "The input's format, such as csv, jsonl or parquet (from the file extension)", OfInput},
    {"output_format", field_at<&RunSettings::output_format>, "FORMAT",
     "The output's format (from the file extension)"},
    {"encoding", kOfDialect<&Dialect::encoding>, "NAME",
     "The input's encoding, if it is not UTF-8 and has no byte order mark", OfInput},
    {"column_names", kOfDialect<&Dialect::column_names>, "NAME,...",
     "For an input that has no header", OfInput | CommaSeparated},
    {"delimiter", kOfDialect<&Dialect::delimiter>, "CHARACTER|tab|whitespace",
     "The input's delimiter (detected)", OfInput},
    {"decimal", kOfDialect<&Dialect::decimal>, ".|,", "The input's decimal mark (detected)",
     OfInput},
    {"quoting", kOfDialect<&Dialect::quoting>, "standard|none",
     "Whether quotes enclose the input's cells", OfInput},
    {"missing", kOfDialect<&Dialect::missing>, "TEXT",
     "Extra text that means a missing value, such as -999; may be repeated", OfInput},
    {"guard_formulas", field_at<&RunSettings::guard_formulas>, "",
     "Put ' before an output cell that a spreadsheet would run, as in the rejects"}};

}  // namespace

bool RunSetting::is_list() const {
  RunSettings any;
  return std::holds_alternative<std::vector<std::string>*>(field(any));
}

Value RunSetting::get(RunSettings settings) const {
  return std::visit([](auto* member) { return field_value(member); }, field(settings));
}

void RunSetting::set(RunSettings& settings, const Value& value) const {
  if (value.is_null()) return;
  std::visit([&](auto* member) { read_field(value, member); }, field(settings));
}

std::span<const RunSetting> run_settings() { return kRunSettings; }

const RunSetting* find_run_setting(std::string_view name) {
  const auto* const found = std::ranges::find(kRunSettings, name, &RunSetting::name);
  return found == std::end(kRunSettings) ? nullptr : found;
}

Value map_texts(const Value& value, const std::function<std::string(const std::string&)>& change) {
  if (value.is<std::string>()) return change(value.as_string());
  if (!value.is<Value::List>()) return value;
  Value::List items = value.as_list();
  for (Value& item : items) item = map_texts(item, change);
  return items;
}

}  // namespace detail

FileRunOptions RunSettings::options() const {
  FileRunOptions options;
  if (commit_interval) {
    const std::optional<Duration> interval = parse_duration(*commit_interval);
    if (!interval) {
      throw UsageError("--commit-interval must be a duration such as 100ms, not " +
                       detail::quote(*commit_interval));
    }
    options.run.commit_interval = *interval;
  }
  if (input_format) options.source.format = detail::parse_format(*input_format);
  if (output_format) options.sink.format = detail::parse_format(*output_format);
  options.source.keep_open = keep_open;
  options.source.follow = follow;
  options.source.dialect = dialect;
  options.sink.guard_formulas = guard_formulas;
  options.run.always_drain = !state;
  return options;
}

}  // namespace stillwell
