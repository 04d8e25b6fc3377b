# The parts of a wheel beside the Python module. The module and the command share one copy of the engine:
#
#   bin/framepipe                      a launcher
#   site-packages/framepipe/           libframepipe.so and the module
#   site-packages/framepipe/bin/       the command

# The objects of the static targets are linked a second time, so nothing more is compiled.
function(link_objects_of target)
  foreach(source IN LISTS ARGN)
    target_sources(${target} PRIVATE "$<FILTER:$<TARGET_OBJECTS:${source}>,INCLUDE,\\.o$>")
  endforeach()
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()

add_library(framepipe_shared SHARED EXCLUDE_FROM_ALL)
link_objects_of(framepipe_shared framepipe_base framepipe_io framepipe_kernels framepipe_pipeline)
target_link_libraries(framepipe_shared PUBLIC framepipe_options fmt::fmt Threads::Threads PRIVATE framepipe_pipeline)
# Whatever else is linked in stays hidden, so that it meets no other copy of itself in the process.
set(exports ${PROJECT_SOURCE_DIR}/packages/exports.map)
target_link_options(framepipe_shared PRIVATE LINKER:--version-script=${exports},-Bsymbolic,--no-undefined)
set_target_properties(framepipe_shared PROPERTIES OUTPUT_NAME framepipe LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY python/framepipe
  # Where NVIDIA's Python packages put cuFFT, for CUDA 13 and 12.
  INSTALL_RPATH "$ORIGIN/../nvidia/cu13/lib;$ORIGIN/../nvidia/cufft/lib" INSTALL_RPATH_USE_LINK_PATH ON)

add_executable(framepipe_command EXCLUDE_FROM_ALL)
link_objects_of(framepipe_command framepipe)
target_link_libraries(framepipe_command PRIVATE framepipe_shared CLI11::CLI11 PkgConfig::CAIRO PkgConfig::FONTCONFIG
  framepipe_gif)
set_target_properties(framepipe_command PROPERTIES INSTALL_RPATH "$ORIGIN/.." INSTALL_RPATH_USE_LINK_PATH ON)

add_executable(framepipe_launcher EXCLUDE_FROM_ALL packages/launcher.c)
target_compile_definitions(framepipe_launcher PRIVATE FRAMEPIPE_VERSION="${PROJECT_VERSION}")

foreach(program command launcher)
  set_target_properties(framepipe_${program} PROPERTIES OUTPUT_NAME framepipe RUNTIME_OUTPUT_DIRECTORY wheel-${program})
endforeach()
add_custom_target(framepipe_wheel)
add_dependencies(framepipe_wheel framepipe_command framepipe_launcher framepipe_python)

if(SKBUILD)
  install(TARGETS framepipe_shared DESTINATION framepipe COMPONENT python EXCLUDE_FROM_ALL)
  install(TARGETS framepipe_command DESTINATION framepipe/bin COMPONENT python EXCLUDE_FROM_ALL)
  install(TARGETS framepipe_launcher DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python EXCLUDE_FROM_ALL)
endif()
