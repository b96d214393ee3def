# The layers that every row passes through.
stillwell_sources(sources kinds job keyed rows stages engine runtime)
stillwell_library(state ${sources})
target_link_libraries(stillwell_state
  PUBLIC stillwell::core
  PRIVATE stillwell_found::cctz stillwell_found::rocksdb simdjson::simdjson Threads::Threads
          stillwell_found::z $<BUILD_INTERFACE:Boost::headers>)

stillwell_sources(sources format store store/rocks admin evolve control)
stillwell_objects(state storage ${sources})
stillwell_optimise(stillwell_state_storage -O2)
target_link_libraries(stillwell_state_storage PRIVATE
  stillwell_found::cctz stillwell_found::rocksdb simdjson::simdjson)

if(STILLWELL_POSTGRES)
  stillwell_sources(sources store/postgres)
  target_sources(stillwell_state_storage PRIVATE ${sources})
  target_compile_definitions(stillwell_state_storage PRIVATE STILLWELL_POSTGRES)
  target_link_libraries(stillwell_state_storage PRIVATE PostgreSQL::PostgreSQL)
  target_link_libraries(stillwell_state PRIVATE PostgreSQL::PostgreSQL)
endif()
