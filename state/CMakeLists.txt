stillwell_library(state
  binder.cpp commit.cpp file.cpp frame.cpp job.cpp keys.cpp layout.cpp memory_store.cpp
  pipeline.cpp plan.cpp reader.cpp rejects.cpp tables.cpp
  rocks/database.cpp rocks/fold.cpp rocks/marker.cpp rocks/store.cpp rocks/view.cpp)
target_include_directories(stillwell_state PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stillwell_state
  PUBLIC stillwell::core
  PRIVATE SharedRocksDB::rocksdb Threads::Threads)
