if(NOT pybind11_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
                  OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(pybind11 2.13 CONFIG REQUIRED)

pybind11_add_module(_core NO_EXTRAS
  src/array_column.cpp src/catalogue.cpp src/errors.cpp src/import_arrow.cpp src/import_numpy.cpp
  src/job.cpp src/map.cpp src/module.cpp src/pipeline.cpp src/row.cpp src/state.cpp src/stream.cpp
  src/values.cpp src/step.cpp)
stillwell_configure(_core)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(_core PRIVATE STILLWELL_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE stillwell::io stillwell::catalogue fmt::fmt stillwell_found::cctz)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS _core DESTINATION stillwell)
  return()
endif()

# With this build folder on PYTHONPATH, the package runs from its sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/stillwell)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
if(TARGET stillwell_arrow)
  add_dependencies(_core stillwell_arrow)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/stillwell/libstillwell_arrow.so
       ${package}/libstillwell_arrow.so SYMBOLIC)
endif()
file(GLOB sources CONFIGURE_DEPENDS stillwell/*.py stillwell/*.pyi stillwell/py.typed
     stillwell/_frames)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
