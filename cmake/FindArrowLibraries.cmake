# Sets arrow_libraries and arrow_includes from an installed Apache Arrow, or else from pyarrow. A
# wheel is always built on pyarrow if that is there, because its extra installs pyarrow.

set(arrow_least 27)
set(arrow_libraries "")
set(arrow_includes "")

if(NOT Python_EXECUTABLE)
  find_package(Python QUIET COMPONENTS Interpreter)
endif()
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
    "import pyarrow as a; assert int(a.__version__.split('.')[0]) >= ${arrow_least}; print(*a.__path__)"
  OUTPUT_VARIABLE pyarrow OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(pyarrow)
  file(GLOB arrow_libraries ${pyarrow}/libarrow.so.???? ${pyarrow}/libparquet.so.????)
  set(arrow_includes ${pyarrow}/include)
endif()

if(NOT (SKBUILD AND arrow_libraries))
  find_package(Parquet CONFIG QUIET)
  if(TARGET Parquet::parquet_shared AND Parquet_VERSION VERSION_GREATER_EQUAL arrow_least)
    set(arrow_libraries Parquet::parquet_shared Arrow::arrow_shared)
    set(arrow_includes "")
  endif()
endif()
