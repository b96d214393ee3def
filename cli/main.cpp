#include "stillwell/command.hpp"

int main(int argc, char** argv) {
  return stillwell::run_command(argc, argv, stillwell::builtin_catalogue());
}
