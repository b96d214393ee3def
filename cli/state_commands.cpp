#include "state_commands.hpp"

namespace stillwell::detail::cli {
namespace {

void declare_transfers(CLI::App& exporting, CLI::App& importing, TransferArguments& a) {
  exporting.add_option("--shards", a.shards, "Such as 0-255 (default: all of the store's shards)")
      ->type_name("SHARDS");
  exporting.add_option("-o,--output", a.file, "Default: standard output")->type_name("FILE");
  exporting.add_flag("--overwrite", a.overwrite, "Replace a file that exists");
  importing.add_option("file", a.file, "An export, or - for standard input")->required();
  importing.add_option("--positions", a.positions, "Whose source positions to keep (check)")
      ->type_name("check|both|store|file");
  for (CLI::App* command : {&exporting, &importing}) {
    command->add_flag("-q,--quiet", a.quiet, "No summary");
  }
}

void declare_sql(CLI::App& command, SqlArguments& a) {
  command.add_option("statement", a.statement, "One statement, or - for standard input")
      ->required();
  add_repeated(command, "--param", a.parameters,
               "A value for the next ? in the statement; may be repeated");
  command.add_option("--format", a.format)->check(CLI::IsMember({"table", "csv", "json"}));
  command.add_flag("--dry-run", a.dry_run,
                   "Check an edit and list its changes, but commit nothing");
  command.footer(
      "Each stage is a table. So are _stages, _offsets, _held, _timers, _shards and _commits.");
}

}  // namespace

CLI::Option* add_repeated(CLI::App& command, const char* flag, std::vector<std::string>& values,
                          const char* help) {
  const auto append = [&values](const std::string& text) { values.push_back(text); };
  return command.add_option_function<std::string>(flag, append, help)->trigger_on_parse();
}

StateCommands::StateCommands(CLI::App& app, const Catalogue& catalogue)
    : state_(app.add_subcommand("state", "Read or edit a store, even while its job runs")),
      store_{"", &catalogue} {
  add("info", "Show its job, counts and positions")
      ->add_option("--format", format_)
      ->check(CLI::IsMember({"text", "json"}));
  for (CLI::App* command :
       {add("get", "Show one key's states, as JSON"),
        add("history", "Show one key's states over the retained commits, as JSON Lines")}) {
    command->footer(
        "After the store, give a value for each key column. Any word after -- is such a value.\n"
        "A stage with `by` is looked up by its own key.");
    command->add_option("--stage", stage_, "Only this stage");
  }
  declare_sql(*add("sql", "Query or edit its tables"), sql_);
  CLI::App* const exporting = add("export", "Write its shards as JSON Lines");
  declare_transfers(*exporting, *add("import", "Add an export to it, or create it"), transfer_);
  CLI::App* const backup = add("backup", "Copy its newest commit to a new store");
  backup->add_option("folder", transfer_.file, "A new or empty folder")->required();
  backup->add_flag("-q,--quiet", transfer_.quiet, "No summary");
  add("verify", "Check every entry");
  add("repartition", "Move a stopped group's states, after partitions were added to its topic")
      ->add_option("--partitioner", partitioner_,
                   "The producers' partitioner, if it cannot be inferred from the stored keys")
      ->type_name("murmur2|crc32|fnv1a");
}

CLI::App* StateCommands::add(const char* name, const char* help) {
  CLI::App* const command = state_->add_subcommand(name, help);
  command->add_option("store", store_.location, "Its folder, or its postgresql:// URL")->required();
  return command;
}

bool StateCommands::run(const std::vector<std::string>& more) const {
  if (state_->get_subcommands().empty()) return false;
  const CLI::App& command = *state_->get_subcommands().front();
  const std::string& name = command.get_name();
  std::vector<std::string> key = command.remaining();
  key.insert(key.end(), more.begin(), more.end());
  if (name == "info") state_info(store_, format_ == "json");
  if (name == "get") state_get(store_, key, stage_);
  if (name == "history") state_history(store_, key, stage_);
  if (name == "sql") state_sql(store_, sql_);
  if (name == "export") state_export(store_, transfer_);
  if (name == "import") state_import(store_, transfer_);
  if (name == "backup") state_backup(store_, transfer_.file, transfer_.quiet);
  if (name == "verify") state_verify(store_);
  if (name == "repartition") state_repartition(store_, partitioner_);
  return true;
}

}  // namespace stillwell::detail::cli
