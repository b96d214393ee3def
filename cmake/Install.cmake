if(SKBUILD)
  return()  # A wheel holds only the Python package and the command.
endif()

include(CMakePackageConfigHelpers)
set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/stillwell)
get_property(libraries GLOBAL PROPERTY STILLWELL_LIBRARIES)

add_library(stillwell_all INTERFACE)
add_library(stillwell::stillwell ALIAS stillwell_all)
set_target_properties(stillwell_all PROPERTIES EXPORT_NAME stillwell)
target_link_libraries(stillwell_all INTERFACE ${libraries})

install(TARGETS ${libraries} stillwell_all EXPORT stillwell)
install(DIRECTORY include/stillwell TYPE INCLUDE)
install(EXPORT stillwell NAMESPACE stillwell:: FILE stillwellTargets.cmake
        DESTINATION ${destination})
configure_package_config_file(cmake/stillwellConfig.cmake.in stillwellConfig.cmake
                              INSTALL_DESTINATION ${destination})
write_basic_package_version_file(stillwellConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/stillwellConfig.cmake
              ${PROJECT_BINARY_DIR}/stillwellConfigVersion.cmake
              cmake/FindPlain.cmake
        DESTINATION ${destination})
