stillwell_library(core
  any_operator.cpp archive.cpp buffer.cpp catalogue.cpp cell.cpp checksum.cpp column.cpp
  compose.cpp convert.cpp declaration.cpp expression.cpp expression_parser.cpp functions.cpp
  key_index.cpp params.cpp text.cpp time.cpp value.cpp)
target_compile_features(stillwell_core PUBLIC cxx_std_20)
# Operators are inlined into users' code, where a fused multiply-add would change their bits.
target_compile_options(stillwell_core PUBLIC -ffp-contract=off)
target_include_directories(stillwell_core
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(stillwell_core SYSTEM PRIVATE ${STILLWELL_XXHASH_DIR})
target_link_libraries(stillwell_core
  PUBLIC cereal::cereal
  PRIVATE $<BUILD_INTERFACE:FastFloat::fast_float>)
