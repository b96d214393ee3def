#include "stillwell/command.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <exception>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "io/config/run_settings.hpp"
#include "io/logging/log.hpp"
#include "state/job/settings.hpp"
#include "state_commands.hpp"
#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::cli {
namespace {

constexpr int kUsageError = 2;
constexpr int kBadInput = 3;
constexpr int kFailure = 4;

std::string flag_of(std::string_view setting) {
  std::string flag = fmt::format("--{}", setting);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

void declare_settings(CLI::App& command, RunArguments& a) {
  for (const Setting& setting : detail::settings()) {
    if (setting.has(Setting::NoFlag)) continue;
    const std::string flag = flag_of(setting.name);
    const std::string help{setting.help};
    Value& value = a.settings[std::string{setting.name}];
    const Setting::Type type = setting.access.type;
    if (type == Setting::Type::Flag) {
      command.add_flag_callback(flag, [&value] { value = true; }, help);
      continue;
    }
    const auto set_names = [&value](const auto& names) { value = Value::strings(names); };
    const auto set_one = [&value, type](const std::string& text) {
      value = type == Setting::Type::Text ? Value{text} : number_or_text(text);
    };
    CLI::Option* const option =
        type == Setting::Type::Names
            ? command.add_option_function<std::vector<std::string>>(flag, set_names, help)
            : command.add_option_function<std::string>(flag, set_one, help);
    option->type_name(std::string{setting.placeholder})->allow_extra_args(false);
    if (setting.has(Setting::CommaSeparated)) option->delimiter(',');
  }
}

void declare_run_setting(CLI::App& command, RunArguments& a, const RunSetting& setting,
                         std::string_view alias) {
  const std::string flag =
      alias.empty() ? flag_of(setting.name) : fmt::format("{},{}", flag_of(setting.name), alias);
  const std::string help{setting.help};
  Value& value = a.run_settings[std::string{setting.name}];
  if (setting.placeholder.empty()) {
    command.add_flag_function(flag, [&value](std::int64_t count) { value = count > 0; }, help);
    return;
  }
  CLI::Option* option = nullptr;
  if (setting.has(RunSetting::CommaSeparated)) {
    const auto set_all = [&value](const auto& texts) { value = Value::strings(texts); };
    option = command.add_option_function<std::vector<std::string>>(flag, set_all, help);
    option->delimiter(',')->allow_extra_args(false);
  } else if (setting.is_list()) {
    const auto append = [&value](const std::string& text) {
      std::vector<std::string> texts = value.as_strings();
      texts.push_back(text);
      value = Value::strings(texts);
    };
    option = command.add_option_function<std::string>(flag, append, help)->trigger_on_parse();
  } else {
    option = command.add_option_function<std::string>(
        flag, [&value](const std::string& text) { value = text; }, help);
  }
  option->type_name(std::string{setting.placeholder});
}

void declare_fit(CLI::App& command, RunArguments& a, std::string& format) {
  add_repeated(command, "--stage", a.stages, "Such as 'level=kalman(volume)'")->type_name("STAGE");
  command.add_option("--format", format, "Print the text for --stage, or a job file")
      ->check(CLI::IsMember({"text", "toml"}));
  for (const RunSetting& setting : run_settings()) {
    if (setting.name == "input") declare_run_setting(command, a, setting, "-i,input");
    if (setting.has(RunSetting::OfInput)) declare_run_setting(command, a, setting, setting.alias);
  }
  declare_settings(command, a);
}

void declare_run(CLI::App& command, RunArguments& a) {
  command.add_option("job", a.job_file, "A job file, in TOML. Flags override it")
      ->type_name("FILE");
  command.add_option("--stage", a.stages, "Such as 'smooth=ema(temp, alpha=0.1)'; may be repeated")
      ->type_name("STAGE")
      ->allow_extra_args(false);
  command
      .add_option("-o,--output", a.output,
                  "A file, folder or URL (the job file's outputs, or standard output)")
      ->type_name("PATH");
  for (const RunSetting& setting : run_settings()) {
    declare_run_setting(command, a, setting, setting.alias);
  }
  declare_settings(command, a);
  command.add_flag("--new-input", a.new_input, "A known input path now holds a new file");
  command.add_flag("--overwrite", a.overwrite, "Replace output that does not match the store");
  command.add_option("--log-format")
      ->description("text has times, and is the default with --follow or --listen")
      ->check(CLI::IsMember({"plain", "text", "json"}));
  command.add_flag("-q,--quiet", a.quiet, "No progress and no summary");
}

/// Obeys `--log-format` before the arguments are parsed, so that it covers a mistake among them.
bool choose_log_format(std::span<const std::string> words) {
  set_log_format(LogFormat::Plain);
  std::string before;
  for (const std::string& word : words) {
    for (const auto& [name, format] : {std::pair{"plain", LogFormat::Plain},
                                       {"text", LogFormat::Text},
                                       {"json", LogFormat::Json}}) {
      const std::string flag = fmt::format("--log-format={}", name);
      if (word != flag && fmt::format("{}={}", before, word) != flag) continue;
      set_log_format(format);
      return true;
    }
    before = word;
  }
  return false;
}

/// Throws for the first unrecognised argument, and suggests the closest valid one.
void refuse_extras(const CLI::App& command) {
  std::vector<std::string> extras = command.remaining();
  std::erase_if(extras, [&](const std::string& word) {
    return word == "--" ||
           (StateCommands::takes_key(command.get_name()) && !word.starts_with("--"));
  });
  if (!extras.empty()) {
    const std::string word = extras.front().substr(0, extras.front().find('='));
    std::vector<std::string> known;
    if (word.starts_with('-')) {
      for (const CLI::Option* option : command.get_options()) {
        for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
      }
      throw UsageError(unknown_name("option", word, known));
    }
    for (const CLI::App* sub : command.get_subcommands({})) known.push_back(sub->get_name());
    if (known.empty()) {
      throw UsageError("unexpected argument " + quote(extras.front()) +
                       (command.get_name() == "run" || command.get_name() == "check"
                            ? ". For several inputs, repeat --input or put the glob in quotes"
                            : ""));
    }
    throw UsageError(unknown_name("command", word, known));
  }
  for (const CLI::App* sub : command.get_subcommands()) refuse_extras(*sub);
}

int dispatch(int argc, char** argv, const Catalogue& catalogue) {
  CLI::App app{"Stateful transforms for streams, with exactly-once commit.", "stillwell"};
  app.allow_extras()->require_subcommand(0, 1);
  app.set_version_flag("--version", "stillwell " STILLWELL_VERSION);

  RunArguments arguments;
  CLI::App* const run_command = app.add_subcommand("run", "Run a job over files or topics");
  declare_run(*run_command, arguments);
  CLI::App* const check_command =
      app.add_subcommand("check", "Check a job against its inputs, outputs and store");
  declare_run(*check_command, arguments);

  std::optional<std::string> name;
  std::string format = "text";
  CLI::App* const ops_command = app.add_subcommand("ops", "List the operators, or explain one");
  ops_command->add_option("name", name, "An operator");
  ops_command->add_option("--format", format)->check(CLI::IsMember({"text", "markdown"}));

  RunArguments fit_arguments;
  CLI::App* const fit_command =
      app.add_subcommand("fit", "Print a model's stage, with its parameters fitted to a file");
  declare_fit(*fit_command, fit_arguments, format);

  StateCommands state{app, catalogue};

  std::string store;
  std::string workers;
  CLI::App* const rescale_command =
      app.add_subcommand("rescale", "Change the number of workers of a running job");
  rescale_command->add_option("store", store, "The job's store")->required();
  rescale_command->add_option("workers", workers, "A number, or auto")->required();

  ListenArguments listen;
  CLI::App* const serve_command =
      app.add_subcommand("serve", "Serve a store's explorer, API and metrics");
  serve_command->add_option("store", store, "A folder or a URL")->required();
  serve_command->add_option("--listen", listen.address, "Default: port 8470 on loopback")
      ->type_name("[HOST:]PORT");
  serve_command
      ->add_option("--token-file", listen.token_file, "The access token; overrides STILLWELL_TOKEN")
      ->type_name("FILE");

  // CLI11 would parse a key such as [a,b] as a list, so key values bypass its parser.
  const std::vector<std::string> words(argv, argv + argc);
  arguments.has_log_format = choose_log_format(words);
  const bool gets = argc > 2 && words[1] == "state" && StateCommands::takes_key(words[2]);
  const auto options_end = gets ? std::ranges::find(words, "--") : words.end();
  try {
    app.parse(static_cast<int>(options_end - words.begin()), argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    refuse_extras(app);
    throw UsageError(error.what());
  }
  refuse_extras(app);
  const std::vector<std::string> key(options_end + (options_end == words.end() ? 0 : 1),
                                     words.end());

  if (run_command->parsed()) return run(arguments, catalogue);
  if (check_command->parsed()) {
    check(arguments, catalogue);
  } else if (ops_command->parsed()) {
    ops(name, format == "markdown", catalogue);
  } else if (fit_command->parsed()) {
    fit(fit_arguments, format == "toml", catalogue);
  } else if (rescale_command->parsed()) {
    rescale(store, workers);
  } else if (serve_command->parsed()) {
    serve({store, &catalogue}, listen);
  } else if (!state.run(key)) {
    fmt::print(stderr, "{}", app.help());
    return kUsageError;
  }
  if (std::fflush(stdout) != 0) throw IoError("cannot write standard output", errno);
  return 0;
}

/// Truncates an error message where a URL's password starts. A misplaced URL is echoed as a file
/// name or an unexpected argument, perhaps shortened or escaped, so only its prefix is matched.
std::string without_passwords(std::string message, std::span<char* const> words) {
  constexpr std::size_t kNone = std::string_view::npos;
  for (const std::string_view word : words) {
    const std::size_t scheme = word.find("://");
    if (scheme == kNone) continue;
    const std::size_t colon = word.find(':', scheme + 1);
    const std::size_t start =
        std::min(word.find('@', colon) != kNone ? colon : kNone, word.find("password="));
    if (start == kNone || start < scheme + 3) continue;
    const std::string_view lead = word.substr(scheme + 2, start - scheme - 1);
    if (const std::size_t at = message.find(lead); at != kNone) {
      message.replace(at + lead.size(), kNone, "...");
    }
  }
  return message;
}

int report(const std::exception& error, int status, std::span<char* const> words) {
  write_log(LogLevel::Error, "failed", without_passwords(error.what(), words),
            Value::object({{"status", status}}));
  return status;
}

}  // namespace
}  // namespace stillwell::detail::cli

int stillwell::run_command(int argc, char** argv, const Catalogue& catalogue) {
  namespace cli = detail::cli;
  const std::span words{argv, static_cast<std::size_t>(argc)};
  try {
    return cli::dispatch(argc, argv, catalogue);
  } catch (const UsageError& error) {
    return cli::report(error, cli::kUsageError, words);
  } catch (const InputError& error) {
    return cli::report(error, cli::kBadInput, words);
  } catch (const std::exception& error) {
    return cli::report(error, cli::kFailure, words);
  }
}
