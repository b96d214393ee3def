# The explorer's files become string literals.
file(GLOB page CONFIGURE_DEPENDS http/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
set(files "")
foreach(path IN LISTS page)
  cmake_path(GET path FILENAME name)
  string(REGEX REPLACE ".*\\." "" type ${name})
  string(REPLACE js javascript type ${type})
  file(READ ${path} text)
  string(APPEND files "  if (path == \"/${name}\") {\n"
         "    return Answer{R\"page(${text})page\", \"text/${type}; charset=utf-8\"};\n  }\n")
endforeach()
configure_file(http/page.cpp.in page.cpp @ONLY)

stillwell_library(io
  codec.cpp columns.cpp conventions.cpp converters.cpp csv_header.cpp csv_parser.cpp csv_units.cpp
  dialect.cpp
  file_position.cpp file_reader.cpp file_sink.cpp file_source.cpp job_file.cpp jsonl_parser.cpp
  ledger.cpp listing.cpp matching.cpp merged_source.cpp move_input.cpp opener.cpp pipe_source.cpp
  read_ahead.cpp rotation.cpp run_files.cpp segment.cpp spool.cpp stage_text.cpp survey.cpp
  text_input.cpp transcoder.cpp writers.cpp
  export/export.cpp export/import.cpp export/parcel.cpp export/positions.cpp
  http/access.cpp http/listener.cpp http/message.cpp http/metrics.cpp http/routes.cpp
  http/server.cpp http/subject.cpp ${CMAKE_CURRENT_BINARY_DIR}/page.cpp
  sql/entry_table.cpp sql/own_tables.cpp sql/sql.cpp sql/statement.cpp sql/virtual_table.cpp
  kafka/address.cpp)
target_include_directories(stillwell_io PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stillwell_io
  PUBLIC stillwell::state
  PRIVATE PkgConfig::httplib simdjson::simdjson SQLite::SQLite3 tomlplusplus::tomlplusplus
          stillwell_found::z stillwell_found::zstd)

if(STILLWELL_KAFKA)
  target_sources(stillwell_io PRIVATE kafka/client.cpp kafka/decoder.cpp kafka/group.cpp
    kafka/last_message.cpp kafka/markers.cpp kafka/partitioning.cpp kafka/repartition.cpp
    kafka/sink.cpp kafka/source.cpp kafka/topic_watch.cpp)
  target_link_libraries(stillwell_io PRIVATE PkgConfig::rdkafka)
else()
  target_sources(stillwell_io PRIVATE kafka/absent.cpp)
endif()
