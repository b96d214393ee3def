stillwell_library(cli
  check.cpp command.cpp fit.cpp ops.cpp reload.cpp report.cpp run.cpp run_plan.cpp serve.cpp
  signals.cpp sql.cpp state.cpp state_commands.cpp)
stillwell_optimise(stillwell_cli -Og)
target_compile_definitions(stillwell_cli PRIVATE STILLWELL_VERSION="${PROJECT_VERSION}")
target_link_libraries(stillwell_cli
  PUBLIC stillwell::io stillwell::catalogue
  PRIVATE $<BUILD_INTERFACE:CLI11::CLI11> stillwell_found::cctz)

add_executable(stillwell_command main.cpp)
add_executable(stillwell::command ALIAS stillwell_command)
stillwell_configure(stillwell_command)
set_target_properties(stillwell_command PROPERTIES
  OUTPUT_NAME stillwell RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(stillwell_command PRIVATE stillwell::cli)
if(TARGET stillwell_arrow)
  add_dependencies(stillwell_command stillwell_arrow)
endif()

if(SKBUILD)
  install(TARGETS stillwell_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS stillwell_command)
endif()
