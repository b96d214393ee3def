stillwell_declared(models sources)
list(TRANSFORM sources APPEND .cpp)
stillwell_library(models ${sources}
  cuts.cpp gps_modes.cpp gradient_descent.cpp kalman_filter.cpp kalman_model.cpp kalman_smoother.cpp
  least_squares.cpp fitting.cpp holt_winters_adaptive.cpp holt_winters_errors.cpp
  holt_winters_fit.cpp holt_winters_start.cpp kalman_fit.cpp extended_descent.cpp areas.cpp geojson.cpp)
set_source_files_properties(areas.cpp geojson.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(stillwell_models PRIVATE simdjson::simdjson $<BUILD_INTERFACE:Boost::headers>)
# GCC cannot see that vectors with a fixed capacity are only read up to their size.
target_compile_options(stillwell_models PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_link_libraries(stillwell_models PUBLIC stillwell::core $<BUILD_INTERFACE:Eigen3::Eigen>)
# By default GCC unrolls the filters' triangular loops only up to three states. The last option is
# for clang-tidy, which reads the same commands.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_property(SOURCE kalman_filter.cpp PROPERTY COMPILE_OPTIONS
    --param=max-completely-peeled-insns=4000 --param=max-peel-branches=200
    -Wno-unused-command-line-argument)
endif()
