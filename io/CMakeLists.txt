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

stillwell_sources(kafka kafka)
if(STILLWELL_KAFKA)
  list(FILTER kafka EXCLUDE REGEX absent.cpp)
else()
  list(FILTER kafka INCLUDE REGEX "(absent|address|connector).cpp")
endif()

stillwell_sources(sources decode formats reading tracking files connect)
stillwell_library(io ${sources} ${kafka})
set(libraries PkgConfig::httplib simdjson::simdjson SQLite::SQLite3 tomlplusplus::tomlplusplus)
target_link_libraries(stillwell_io
  PUBLIC stillwell::state
  PRIVATE ${libraries} stillwell_found::cctz stillwell_found::z stillwell_found::zstd)
if(STILLWELL_KAFKA)
  target_link_libraries(stillwell_io PRIVATE PkgConfig::rdkafka)
endif()

stillwell_sources(sources export sql)
stillwell_objects(io tables ${sources})
stillwell_sources(sources config http)
stillwell_objects(io service ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
stillwell_cold(stillwell_io_service)
foreach(target stillwell_io_tables stillwell_io_service)
  target_link_libraries(${target} PRIVATE ${libraries} stillwell_found::cctz)
endforeach()
