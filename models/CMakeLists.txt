stillwell_declared(models sources)
list(TRANSFORM sources APPEND .cpp)
stillwell_library(models ${sources} gradient_descent.cpp kalman_model.cpp least_squares.cpp)
# GCC cannot see that Eigen's vectors with a fixed capacity are only read up to their size.
target_compile_options(stillwell_models PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_link_libraries(stillwell_models
  PUBLIC stillwell::core
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)
