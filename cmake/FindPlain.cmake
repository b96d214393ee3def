# Makes the target stillwell_found::<library> if a header and a library are there. It serves those
# that have no package file, and RocksDB, whose own asks for the headers of every compression library.
function(stillwell_find_plain library header)
  find_path(STILLWELL_${library}_DIR ${header})
  find_library(STILLWELL_${library}_LIBRARY ${library})
  if(STILLWELL_${library}_DIR AND STILLWELL_${library}_LIBRARY
     AND NOT TARGET stillwell_found::${library})
    add_library(stillwell_found::${library} UNKNOWN IMPORTED)
    set_target_properties(stillwell_found::${library} PROPERTIES
      IMPORTED_LOCATION ${STILLWELL_${library}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${STILLWELL_${library}_DIR})
  endif()
endfunction()
