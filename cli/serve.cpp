#include <csignal>
#include <cstdlib>
#include <fstream>

#include "commands.hpp"
#include "report.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::cli {

ServerOptions ListenArguments::options() const {
  const char* const given = ::secure_getenv("STILLWELL_TOKEN");
  std::string token = given != nullptr ? given : "";
  if (token_file) {
    std::ifstream file{*token_file};
    token.clear();
    std::getline(file, token);
    token.erase(token.find_last_not_of(" \t\r") + 1);
    if (token.empty()) {
      throw UsageError("cannot read a token from the first line of " + quote(*token_file));
    }
  }
  return {address.value_or("8470"), token};
}

void serve(const StoreArgument& store, const ListenArguments& arguments) {
  sigset_t signals{};
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // The server's threads inherit the mask.
  const Server server{store.location, arguments.options(), store.catalogue};
  print_listening(server.url());
  int caught = 0;
  sigwait(&signals, &caught);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace stillwell::detail::cli
