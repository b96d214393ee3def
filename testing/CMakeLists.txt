stillwell_library(testing conformance.cpp sample.cpp)
target_link_libraries(stillwell_testing PUBLIC stillwell::core)
