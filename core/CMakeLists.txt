stillwell_sources(sources data expression operator text)
stillwell_library(core ${sources})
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

if(STILLWELL_PIPELINE)
  stillwell_sources(sources os)
  target_sources(stillwell_core PRIVATE ${sources})
  target_link_libraries(stillwell_core PRIVATE $<BUILD_INTERFACE:Threads::Threads>)
endif()
