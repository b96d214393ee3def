add_executable(stillwell_command main.cpp ops.cpp report.cpp run.cpp serve.cpp sql.cpp
  state.cpp state_commands.cpp)
add_executable(stillwell::command ALIAS stillwell_command)
stillwell_configure(stillwell_command)
set_target_properties(stillwell_command PROPERTIES
  OUTPUT_NAME stillwell RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_definitions(stillwell_command PRIVATE STILLWELL_VERSION="${PROJECT_VERSION}")
target_link_libraries(stillwell_command PRIVATE
  stillwell::io stillwell::catalogue CLI11::CLI11 fmt::fmt)

if(SKBUILD)
  install(TARGETS stillwell_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS stillwell_command)
endif()
target_include_directories(stillwell_command PRIVATE ${PROJECT_SOURCE_DIR})
