stillwell_declared(operators sources)
list(TRANSFORM sources APPEND .cpp)
stillwell_library(operators ${sources}
  decomposition.cpp seasons.cpp sensor_check_runs.cpp
  bins.cpp comoments.cpp convolve.cpp decay.cpp ks_pvalues.cpp long_run_variance.cpp precedents.cpp
  quantile_sketch.cpp rank_histogram.cpp sliding.cpp sorted_values.cpp sorted_window.cpp window.cpp)
set_source_files_properties(convolve.cpp sliding.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
# Packing a state's averages into one register would make each row wait for all of them.
set_source_files_properties(atr.cpp bollinger.cpp macd.cpp PROPERTIES
  COMPILE_OPTIONS -fno-tree-slp-vectorize)
# Only sums and maxima of whole numbers are marked `omp simd`, so their order changes no bit.
target_compile_options(stillwell_operators PRIVATE -fopenmp-simd -fno-trapping-math)
target_link_libraries(stillwell_operators
  PUBLIC stillwell::core
  PRIVATE hwy::hwy hwy::hwy_contrib $<BUILD_INTERFACE:Boost::headers>)
