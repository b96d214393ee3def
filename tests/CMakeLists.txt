include(GoogleTest)

stillwell_for_each_operator("operators;models" ", stillwell::@Class@" types)
string(SUBSTRING "${types}" 2 -1 types)

add_executable(stillwell_tests
  allocation_count.cpp conformance_test.cpp
  core/archive_test.cpp core/chain_test.cpp core/key_index_test.cpp core/stream_test.cpp
  core/text_test.cpp core/time_test.cpp
  io/config/job_file_test.cpp io/connect/registry_test.cpp io/export/export_test.cpp
  state/engine/balance_test.cpp state/engine/map_test.cpp state/engine/order_test.cpp
  state/engine/window_test.cpp state/kinds/window_grid_test.cpp state/keyed/stream_clock_test.cpp
  state/runtime/pipeline_test.cpp
  testing/faulty_operators_test.cpp)
set_source_files_properties(conformance_test.cpp PROPERTIES
  COMPILE_DEFINITIONS "STILLWELL_DECLARED_OPERATORS=${types}")
# The analyzer takes the other files' `new` for a leak if it can see this one's.
set_source_files_properties(allocation_count.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(stillwell_tests PRIVATE stillwell::catalogue stillwell::testing rapidcheck)

# These also run under ThreadSanitizer.
add_executable(stillwell_thread_tests
  core/thread_pool_test.cpp io/files/sink_test.cpp io/files/source_test.cpp io/sql/sql_test.cpp
  state/engine/workers_test.cpp state/store/rocks_test.cpp state/store/store_test.cpp)
target_link_libraries(stillwell_thread_tests PRIVATE stillwell::operators stillwell_found::rocksdb)

foreach(target stillwell_tests stillwell_thread_tests)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -O0)  # It saves minutes; the libraries are optimised.
  target_link_libraries(${target} PRIVATE stillwell::io GTest::gmock_main)
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST)
endforeach()

add_executable(stillwell_simulator simulator/disk.cpp simulator/extender.cpp simulator/main.cpp
  simulator/rocksdb_files.cpp simulator/scenario.cpp simulator/system_calls.cpp)
target_link_libraries(stillwell_simulator PRIVATE stillwell::operators stillwell::models
  stillwell_found::rocksdb)
foreach(call open read pread write ftruncate mkdir rename fsync fdatasync)
  target_link_options(stillwell_simulator PRIVATE LINKER:--wrap=${call})
endforeach()
foreach(first 0 1000)
  add_test(NAME Simulator.SeedsFrom${first} COMMAND stillwell_simulator ${first} 500)
endforeach()
# In these, a sync of RocksDB's manifest fails while it takes in a table.
set(seeds 5890 21190 24060 25020)
# In these, a row that a stage with its own key has held returns to a key that has expired.
list(APPEND seeds 11072 19373 21753 26731)
foreach(seed IN LISTS seeds)
  add_test(NAME Simulator.Seed${seed} COMMAND stillwell_simulator ${seed} 1)
endforeach()
foreach(plant no-output-sync no-folder-sync no-log-sync store-before-sink)
  add_test(NAME Simulator.Catches/${plant} COMMAND stillwell_simulator 0 1000 ${plant})
endforeach()

# Only Clang has libFuzzer. Other builds still compile the targets, so that they cannot rot.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES fuzzer-no-link)
  add_executable(stillwell_fuzz fuzz/targets.cpp)
  target_link_options(stillwell_fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(stillwell_fuzz OBJECT fuzz/targets.cpp)
endif()
target_link_libraries(stillwell_fuzz PRIVATE stillwell::catalogue simdjson::simdjson)

foreach(target stillwell_simulator stillwell_fuzz)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -O1)
  target_link_libraries(${target} PRIVATE stillwell::io fmt::fmt)
endforeach()

# Run by the Python tests.
add_executable(weather_bits programs/weather_bits.cpp)
target_link_libraries(weather_bits PRIVATE stillwell::operators stillwell::models)
add_executable(radar_filters programs/radar_filters.cpp)
target_link_libraries(radar_filters PRIVATE stillwell::models stillwell::state stillwell::testing)
target_compile_options(radar_filters PRIVATE -O1)  # More takes minutes, in Eigen's templates.
add_executable(dying_counter programs/dying_counter.cpp)
target_link_libraries(dying_counter PRIVATE stillwell::state)
add_executable(own_operator programs/own_operator.cpp)
target_link_libraries(own_operator PRIVATE stillwell::state)
add_executable(own_command ${PROJECT_SOURCE_DIR}/examples/own_command.cpp)
target_link_libraries(own_command PRIVATE stillwell::cli)
add_executable(event_loop ${PROJECT_SOURCE_DIR}/examples/event_loop.cpp)
target_link_libraries(event_loop PRIVATE stillwell::state stillwell::operators stillwell::models)

foreach(target stillwell_tests stillwell_thread_tests weather_bits radar_filters dying_counter
               own_operator own_command event_loop stillwell_simulator stillwell_fuzz)
  stillwell_configure(${target})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endforeach()
