set(include_line "#include \"stillwell/@folder@/@name@.hpp\"\n")

# Each library gets its own operators' loops, so a program needs the catalogue only to find
# operators by name.
foreach(folder operators models)
  stillwell_for_each_operator(${folder} "${include_line}" includes)
  stillwell_for_each_operator(${folder}
    "template AnyOperator instantiate_in_library(const @Class@& op);\n" instances)
  configure_file(loops.cpp.in ${folder}_loops.cpp @ONLY)
  stillwell_objects(${folder} loops ${CMAKE_CURRENT_BINARY_DIR}/${folder}_loops.cpp)
  # GCC would pack a state's fields into one register, where each has to wait for the slowest.
  target_compile_options(stillwell_${folder}_loops PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)
endforeach()

stillwell_for_each_operator("operators;models" "${include_line}" includes)
stillwell_for_each_operator("operators;models" "    all.add<@Class@>();\n" entries)
configure_file(builtin.cpp.in builtin.cpp @ONLY)
stillwell_library(catalogue ${CMAKE_CURRENT_BINARY_DIR}/builtin.cpp)
stillwell_optimise(stillwell_catalogue -Og)
target_link_libraries(stillwell_catalogue PUBLIC stillwell::operators stillwell::models)
