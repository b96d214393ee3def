stillwell_sources(sources . ../parts)
stillwell_objects(io parts ${sources})
stillwell_optimise(stillwell_io_parts -O2)
target_link_libraries(stillwell_io_parts PRIVATE stillwell_found::cctz)
target_link_libraries(stillwell_io PRIVATE ${CMAKE_DL_LIBS})
set(python "")
if(SKBUILD)
  set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
endif()
set_source_files_properties(module.cpp PROPERTIES COMPILE_DEFINITIONS
  "STILLWELL_LIBDIR=\"${CMAKE_INSTALL_LIBDIR}\";STILLWELL_PYTHON_DIR=\"${python}\"")

if(NOT STILLWELL_PARQUET)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/FindArrowLibraries.cmake)
if(NOT arrow_libraries)
  message(STATUS "Building without Parquet and Arrow files: found neither Apache Arrow nor pyarrow")
  return()
endif()

# The module has its own hidden copy of the few functions of state/ and io/ that it needs.
stillwell_sources(sources arrow)
add_library(stillwell_arrow MODULE ${sources} ../formats/columns.cpp ../formats/typed_cells.cpp
  ${PROJECT_SOURCE_DIR}/state/format/escapes.cpp ${PROJECT_SOURCE_DIR}/state/job/frame.cpp)
stillwell_configure(stillwell_arrow)
set(folder ${CMAKE_INSTALL_LIBDIR}/stillwell)
set_target_properties(stillwell_arrow PROPERTIES CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder} UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP arrow)
target_include_directories(stillwell_arrow PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(stillwell_arrow SYSTEM PRIVATE ${arrow_includes})
target_link_libraries(stillwell_arrow
  PRIVATE stillwell::core fmt::fmt simdjson::simdjson ${arrow_libraries})
target_link_options(stillwell_arrow PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  set_target_properties(stillwell_arrow PROPERTIES INSTALL_RPATH "$ORIGIN/../pyarrow")
  install(TARGETS stillwell_arrow DESTINATION stillwell)
  return()
endif()
set_target_properties(stillwell_arrow PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS stillwell_arrow DESTINATION ${folder})
# A user's own program finds the module through its run path.
target_link_options(stillwell_io INTERFACE
  "$<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/${folder}>")
if(NOT PROJECT_IS_TOP_LEVEL)
  target_link_options(stillwell_io INTERFACE
    "$<BUILD_INTERFACE:LINKER:-rpath,${PROJECT_BINARY_DIR}/${folder}>")
  add_dependencies(stillwell_io stillwell_arrow)
endif()
