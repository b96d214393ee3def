stillwell_library(state
  balance.cpp cold_keys.cpp control.cpp entrance.cpp pool.cpp requests.cpp residence.cpp router.cpp
  stages.cpp workers.cpp
  binder.cpp collector.cpp commit.cpp cpus.cpp crew.cpp engine.cpp file.cpp flow.cpp frame.cpp gate.cpp hold.cpp
  job.cpp journal.cpp keys.cpp layout.cpp kept_rows.cpp machinery.cpp map_step.cpp memory_store.cpp
  outbox_sink.cpp pipeline.cpp plan.cpp process.cpp reader.cpp record.cpp row.cpp run.cpp
  shards.cpp sink_writer.cpp step.cpp tables.cpp
  rocks/database.cpp rocks/fold.cpp rocks/marker.cpp rocks/store.cpp rocks/view.cpp)
target_include_directories(stillwell_state PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stillwell_state
  PUBLIC stillwell::core
  PRIVATE SharedRocksDB::rocksdb Threads::Threads)
