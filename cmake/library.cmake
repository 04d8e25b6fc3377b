# Installs the public header, the static libraries behind it, and the package that `find_package(framepipe)` finds.

include(CMakePackageConfigHelpers)

# Puts `item` and all that it links in front of `link_line`, so that each library comes before those that it needs.
function(collect_link_line item)
  string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" item "${item}")
  string(REGEX REPLACE "^\\$<IF:.*,([^,]*)>$" "\\1" item "${item}")  # The choice that suits any host.
  set(file "${item}")
  if(TARGET ${item})
    get_target_property(needs ${item} INTERFACE_LINK_LIBRARIES)
    if(needs)
      list(REVERSE needs)
      foreach(need IN LISTS needs)
        collect_link_line("${need}")
      endforeach()
    endif()
    get_target_property(type ${item} TYPE)
    get_target_property(imported ${item} IMPORTED)
    if(type STREQUAL "INTERFACE_LIBRARY")
      set(file "")
    elseif(imported)
      set(file "$<TARGET_LINKER_FILE:${item}>")
    else()
      set(file "\${framepipe_libraries}/$<TARGET_FILE_NAME:${item}>")
    endif()
  endif()
  if(file AND NOT file IN_LIST link_line)
    list(PREPEND link_line "${file}")
  endif()
  set(link_line "${link_line}" PARENT_SCOPE)
endfunction()

set(link_line "")
collect_link_line(framepipe_pipeline)
if(FRAMEPIPE_SANITIZE)
  list(APPEND link_line -fsanitize=${FRAMEPIPE_SANITIZE})
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/framepipe)
set(package ${PROJECT_BINARY_DIR}/package/framepipe)
configure_package_config_file(cmake/framepipeConfig.cmake.in ${package}Config.cmake.in
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
file(GENERATE OUTPUT ${package}Config.cmake INPUT ${package}Config.cmake.in)
write_basic_package_version_file(${package}ConfigVersion.cmake COMPATIBILITY SameMajorVersion)

install(DIRECTORY include/framepipe TYPE INCLUDE)
install(TARGETS framepipe_base framepipe_io framepipe_kernels framepipe_pipeline
  ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/framepipe)
install(FILES ${package}Config.cmake ${package}ConfigVersion.cmake DESTINATION ${package_folder})
