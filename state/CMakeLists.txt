stillwell_library(state
  balance.cpp binder.cpp cold_keys.cpp collector.cpp commit.cpp control.cpp cpus.cpp crew.cpp
  engine.cpp entrance.cpp file.cpp filter.cpp flow.cpp frame.cpp gate.cpp hold.cpp job.cpp
  journal.cpp kept_rows.cpp keys.cpp layout.cpp machinery.cpp map_step.cpp memory_store.cpp
  outbox_sink.cpp pipeline.cpp plan.cpp pool.cpp process.cpp reader.cpp record.cpp requests.cpp
  residence.cpp router.cpp row.cpp run.cpp shards.cpp sink_writer.cpp stages.cpp step.cpp
  tables.cpp workers.cpp
  rocks/append.cpp rocks/database.cpp rocks/fold.cpp rocks/log.cpp rocks/marker.cpp rocks/store.cpp
  rocks/table_file.cpp rocks/view.cpp)
target_include_directories(stillwell_state PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stillwell_state
  PUBLIC stillwell::core
  PRIVATE SharedRocksDB::rocksdb Threads::Threads)
