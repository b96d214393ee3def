stillwell_library(io
  codec.cpp csv_parser.cpp file_position.cpp file_sink.cpp file_source.cpp job_file.cpp
  jsonl_parser.cpp run_files.cpp stage_text.cpp text_input.cpp writers.cpp)
target_include_directories(stillwell_io PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stillwell_io
  PUBLIC stillwell::state
  PRIVATE simdjson::simdjson tomlplusplus::tomlplusplus)
