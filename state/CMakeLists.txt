stillwell_library(state
  adoption.cpp backup.cpp balance.cpp binder.cpp calendar.cpp cold_keys.cpp collector.cpp commit.cpp control.cpp
  crew.cpp draft.cpp engine.cpp entrance.cpp field.cpp file.cpp filter.cpp flow.cpp
  frame.cpp gate.cpp history.cpp hold.cpp job.cpp journal.cpp kept_rows.cpp keys.cpp layout.cpp
  least_keys.cpp location.cpp machinery.cpp map_step.cpp memory_store.cpp migration.cpp offsets.cpp
  outage.cpp outbox_sink.cpp parts.cpp pipeline.cpp plan.cpp pool.cpp postponed.cpp process.cpp reader.cpp
  recent_rejects.cpp record.cpp relation.cpp requests.cpp residence.cpp resources.cpp router.cpp row.cpp run.cpp
  shards.cpp sink_writer.cpp stages.cpp stats.cpp step.cpp succession.cpp tables.cpp turnstile.cpp
  key_step.cpp united.cpp verify.cpp watch.cpp workers.cpp written_time.cpp
  json/fields.cpp json/from_json.cpp json/spelling.cpp json/to_json.cpp
  rocks/append.cpp rocks/database.cpp rocks/environment.cpp rocks/fold.cpp rocks/log.cpp rocks/marker.cpp rocks/store.cpp
  rocks/table_file.cpp rocks/view.cpp)
target_include_directories(stillwell_state PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stillwell_state
  PUBLIC stillwell::core
  PRIVATE stillwell_found::cctz stillwell_found::rocksdb simdjson::simdjson Threads::Threads
          $<BUILD_INTERFACE:Boost::headers>)

if(STILLWELL_POSTGRES)
  target_sources(stillwell_state PRIVATE
    postgres/catalog.cpp postgres/connection.cpp postgres/group.cpp postgres/reader.cpp postgres/schema.cpp
    postgres/store.cpp postgres/url.cpp)
  target_compile_definitions(stillwell_state PRIVATE STILLWELL_POSTGRES)
  target_link_libraries(stillwell_state PRIVATE PostgreSQL::PostgreSQL)
endif()
