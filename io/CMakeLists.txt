stillwell_library(io
  codec.cpp columns.cpp csv_parser.cpp file_position.cpp file_reader.cpp file_sink.cpp
  file_source.cpp job_file.cpp jsonl_parser.cpp ledger.cpp listing.cpp matching.cpp
  merged_source.cpp move_input.cpp pipe_source.cpp read_ahead.cpp rotation.cpp run_files.cpp
  segment.cpp spool.cpp stage_text.cpp survey.cpp text_input.cpp writers.cpp
  export/export.cpp export/import.cpp export/parcel.cpp export/positions.cpp
  sql/entry_table.cpp sql/own_tables.cpp sql/sql.cpp sql/statement.cpp sql/virtual_table.cpp)
target_include_directories(stillwell_io PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stillwell_io
  PUBLIC stillwell::state
  PRIVATE simdjson::simdjson SQLite::SQLite3 tomlplusplus::tomlplusplus)
