#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <exception>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "commands.hpp"
#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::cli {
namespace {

constexpr int kWrongCall = 2;
constexpr int kBadInput = 3;
constexpr int kFailure = 4;

void declare_run(CLI::App& command, RunArguments& a) {
  const auto text = [&](const char* flag, auto& value, const char* type, const char* help) {
    return command.add_option(flag, value, help)->type_name(type);
  };
  text("job", a.job_file, "FILE", "A job file, in TOML");
  text("-i,--input", a.inputs, "PATH",
       "A file, folder or glob; repeat it to merge several. Standard input unless given")
      ->allow_extra_args(false);
  text("-o,--output", a.output, "FILE", "Standard output unless given");
  text("--state", a.state, "DIR", "The store to commit to, and to resume from");
  text("--rejects", a.rejects, "FILE", "Where bad rows go, instead of stopping the run");
  text("--key", a.key, "COLUMN", "Repeat it for a key of several columns")->allow_extra_args(false);
  const auto setting = [&](std::string name, const char* type, const char* help) {
    std::optional<std::string>& value = a.settings[name];
    std::ranges::replace(name, '_', '-');
    text(("--" + name).c_str(), value, type, help);
  };
  setting("time", "COLUMN", "The column with each row's time");
  setting("time_unit", "s|ms|us|ns", "What numbers in the time column count");
  setting("max_delay", "DURATION", "Put each key's rows in order; how late one may come");
  setting("max_ahead", "DURATION", "Reject a lone row this far past its key's newest");
  command.add_flag("--reject-duplicates", a.reject_duplicates, "Reject a repeated key and time");
  setting("ttl", "DURATION", "A key starts afresh after a longer gap");
  setting("where", "EXPRESSION", "Write only the rows for which it is true, such as 'shift_alarm'");
  text("--columns", a.columns, "COLUMN,...", "Write only these, in this order")
      ->delimiter(',')
      ->allow_extra_args(false);
  setting("idle_timeout", "DURATION", "Release the held rows of a key that is quiet for so long");
  setting("max_held", "ROWS", "The most that one key may have waiting at one place");
  setting("max_state_size", "SIZE", "The most that one key's state may take, such as 1MiB");
  setting("workers", "N|auto", "One for each CPU unless given; results do not depend on it");
  setting("memory_limit", "SIZE", "Past it, such as 1GiB, cold keys are left to the store");
  text("--stage", a.stages, "STAGE", "Such as 'smooth=ema(temp, alpha=0.1)'; may be repeated")
      ->allow_extra_args(false);
  text("--input-format", a.input_format, "csv|tsv|jsonl", "In place of the file's ending");
  text("--output-format", a.output_format, "csv|tsv|jsonl", "In place of the file's ending");
  text("--commit-interval", a.commit_interval, "DURATION",
       "The least time between commits (100ms)");
  command.add_flag("--keep-open", a.keep_open,
                   "More will come: held rows and a half-written line wait");
  command.add_flag("--follow", a.follow, "Wait for more input, until a signal comes");
  command.add_flag("--new-input", a.new_input, "A known input path now holds a new file");
  command.add_flag("--overwrite", a.overwrite, "Replace output that is not as the state left it");
  command.add_flag("-q,--quiet", a.quiet, "No progress and no summary");
}

void declare_transfers(CLI::App& exporting, CLI::App& importing, TransferArguments& a) {
  exporting.add_option("--shards", a.shards, "Such as 0-255; all that the store has unless given")
      ->type_name("SHARDS");
  exporting.add_option("-o,--output", a.file, "Standard output unless given")->type_name("FILE");
  exporting.add_flag("--overwrite", a.overwrite, "Replace a file that exists");
  importing.add_option("file", a.file, "An export, or - for standard input")->required();
  importing.add_option("--positions", a.positions, "Whose source positions to keep (check)")
      ->type_name("check|both|store|file");
  for (CLI::App* command : {&exporting, &importing}) {
    command->add_flag("-q,--quiet", a.quiet, "No summary");
  }
}

/// Refuses the first word that the chosen command did not take, with the nearest one that it would.
void refuse_extras(const CLI::App& command) {
  std::vector<std::string> extras = command.remaining();
  std::erase_if(extras, [&](const std::string& word) {
    return word == "--" || (command.get_name() == "get" && !word.starts_with("--"));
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
    if (known.empty()) throw UsageError("unexpected argument " + quote(extras.front()));
    throw UsageError(unknown_name("command", word, known));
  }
  for (const CLI::App* sub : command.get_subcommands()) refuse_extras(*sub);
}

int dispatch(int argc, char** argv) {
  CLI::App app{"Stateful transforms for streams, with exactly-once commit.", "stillwell"};
  app.allow_extras()->require_subcommand(0, 1);
  app.set_version_flag("--version", "stillwell " STILLWELL_VERSION);

  RunArguments arguments;
  CLI::App* const run_command = app.add_subcommand("run", "Run a job over a file");
  declare_run(*run_command, arguments);

  std::optional<std::string> name;
  std::string format = "text";
  CLI::App* const ops_command = app.add_subcommand("ops", "List the operators, or explain one");
  ops_command->add_option("name", name, "An operator");
  ops_command->add_option("--format", format)->check(CLI::IsMember({"text", "markdown"}));

  std::string store;
  CLI::App* const state = app.add_subcommand("state", "Look into a store, also while its job runs");
  CLI::App* const info = state->add_subcommand("info", "Show its job, counts and positions");
  CLI::App* const get = state->add_subcommand("get", "Show one key's states, as JSON");
  CLI::App* const exporting = state->add_subcommand("export", "Write its shards as JSON Lines");
  CLI::App* const importing = state->add_subcommand("import", "Add an export to it, or make it");
  for (CLI::App* command : {info, get, exporting, importing}) {
    command->add_option("store", store, "Its folder")->required();
  }
  TransferArguments transfer;
  declare_transfers(*exporting, *importing, transfer);
  info->add_option("--format", format)->check(CLI::IsMember({"text", "json"}));
  get->footer(
      "After the store, give a value for each key column. Any word after -- is such a value.");
  get->add_option("--stage", name, "Only this stage");

  std::string workers;
  CLI::App* const rescale_command =
      app.add_subcommand("rescale", "Change the number of workers of a running job");
  rescale_command->add_option("store", store, "The job's store")->required();
  rescale_command->add_option("workers", workers, "A number, or auto")->required();

  // CLI11 would read a key such as [a,b] as a list, so keys are taken as they were typed.
  const std::vector<std::string> words(argv, argv + argc);
  const bool gets = argc > 2 && words[1] == "state" && words[2] == "get";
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
  std::vector<std::string> key = get->remaining();
  if (options_end != words.end()) key.insert(key.end(), options_end + 1, words.end());

  if (run_command->parsed()) return run(arguments);
  if (ops_command->parsed()) {
    ops(name, format == "markdown");
  } else if (rescale_command->parsed()) {
    rescale(store, workers);
  } else if (info->parsed()) {
    state_info(store, format == "json");
  } else if (exporting->parsed()) {
    state_export(store, transfer);
  } else if (importing->parsed()) {
    state_import(store, transfer);
  } else if (get->parsed()) {
    state_get(store, key, name);
  } else {
    fmt::print(stderr, "{}", app.help());
    return kWrongCall;
  }
  if (std::fflush(stdout) != 0) throw IoError("cannot write standard output", errno);
  return 0;
}

int report(const std::exception& error, int status) {
  (void)std::fprintf(stderr, "stillwell: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace stillwell::cli

int main(int argc, char** argv) {
  using namespace stillwell;
  try {
    return cli::dispatch(argc, argv);
  } catch (const UsageError& error) {
    return cli::report(error, cli::kWrongCall);
  } catch (const InputError& error) {
    return cli::report(error, cli::kBadInput);
  } catch (const std::exception& error) {
    return cli::report(error, cli::kFailure);
  }
}
