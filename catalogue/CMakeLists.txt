stillwell_for_each_operator("    all.add<@Class@>();\n" entries)
configure_file(builtin.cpp.in builtin.cpp @ONLY)
stillwell_library(catalogue ${CMAKE_CURRENT_BINARY_DIR}/builtin.cpp)
target_link_libraries(stillwell_catalogue PUBLIC stillwell::operators stillwell::models)
