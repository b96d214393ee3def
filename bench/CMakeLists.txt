add_executable(stillwell_bench operators.cpp commit.cpp)
target_link_libraries(stillwell_bench PRIVATE benchmark::benchmark stillwell::testing)
add_executable(stillwell_store_bench store.cpp)
add_executable(stillwell_overhead_bench overhead.cpp)
add_executable(stillwell_map_bench map.cpp)
add_executable(stillwell_rescale_bench rescale.cpp)

foreach(target stillwell_bench stillwell_store_bench stillwell_map_bench stillwell_rescale_bench
               stillwell_overhead_bench)
  stillwell_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(${target} PRIVATE stillwell::catalogue stillwell::state fmt::fmt)
endforeach()
