# What all of Stillwell's own targets share.
function(stillwell_configure target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
    UNITY_BUILD ${STILLWELL_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wconversion -fno-math-errno -fno-semantic-interposition
    $<$<BOOL:${STILLWELL_WERROR}>:-Werror>
    # GCC 12 reports overlaps and overruns that cannot happen inside std::string's own code.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
endfunction()

# An installed static library, known as stillwell::<name>.
function(stillwell_library name)
  add_library(stillwell_${name} STATIC ${ARGN})
  add_library(stillwell::${name} ALIAS stillwell_${name})
  set_target_properties(stillwell_${name} PROPERTIES EXPORT_NAME ${name})
  stillwell_configure(stillwell_${name})
  target_include_directories(stillwell_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(stillwell_${name} PRIVATE fmt::fmt)
  set_property(GLOBAL APPEND PROPERTY STILLWELL_LIBRARIES stillwell_${name})
endfunction()

# Sources of a library that are compiled as one unit of their own, with the library's dependencies.
function(stillwell_objects library name)
  set(target stillwell_${library}_${name})
  add_library(${target} OBJECT ${ARGN})
  stillwell_configure(${target})
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_options(${target} PRIVATE -ffp-contract=off)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  target_sources(stillwell_${library} PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# The .cpp files of some folders.
function(stillwell_sources out)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# Lowers the optimisation of a release build, so that it compiles sooner: -O2 for code that has no
# inner loops to vectorise, and -Og for code that does no work for each row or key.
function(stillwell_optimise target level)
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:${level}>)
  endif()
endfunction()

# The operators that include/stillwell/<folder>.hpp lists, by their snake_case names.
function(stillwell_declared folder out)
  set(header ${PROJECT_SOURCE_DIR}/include/stillwell/${folder}.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(STRINGS ${header} names REGEX "^#include \"stillwell/${folder}/")
  list(TRANSFORM names REPLACE ".*/(.*)\\.hpp\"" "\\1")
  set(${out} ${names} PARENT_SCOPE)
endfunction()

# Fills in a template once for each operator of the folders, as @folder@, @name@ and @Class@.
function(stillwell_for_each_operator folders template out)
  set(texts "")
  foreach(folder IN LISTS folders)
    stillwell_declared(${folder} names)
    foreach(name IN LISTS names)
      set(Class "")
      string(REPLACE "_" ";" words ${name})
      foreach(word IN LISTS words)
        string(SUBSTRING ${word} 0 1 initial)
        string(SUBSTRING ${word} 1 -1 rest)
        string(TOUPPER ${initial} initial)
        string(APPEND Class ${initial}${rest})
      endforeach()
      string(CONFIGURE "${template}" text @ONLY)
      string(APPEND texts "${text}")
    endforeach()
  endforeach()
  set(${out} "${texts}" PARENT_SCOPE)
endfunction()
