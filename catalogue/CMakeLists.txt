# Each operator's batch loop gets a source file.
stillwell_for_each_operator("@folder@,@name@,@Class@;" operators)
foreach(operator IN LISTS operators)
  if(operator MATCHES "(.*),(.*),(.*)")
    set(folder ${CMAKE_MATCH_1})
    set(name ${CMAKE_MATCH_2})
    set(Class ${CMAKE_MATCH_3})
    configure_file(entry.cpp.in ${name}.cpp @ONLY)
    list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  endif()
endforeach()

stillwell_for_each_operator("void add_@name@(Catalogue& catalogue);\n" declarations)
stillwell_for_each_operator("    detail::add_@name@(all);\n" entries)
configure_file(builtin.cpp.in builtin.cpp @ONLY)
stillwell_library(catalogue ${CMAKE_CURRENT_BINARY_DIR}/builtin.cpp ${sources})
# GCC would pack a state's fields into one register, where each has to wait for the slowest.
target_compile_options(stillwell_catalogue PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)
target_link_libraries(stillwell_catalogue PUBLIC stillwell::operators stillwell::models)
