# Lays out the package in build/python/framepipe/, where it can be imported, and installs it as the component `python`.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/framepipe)

file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
# From Python 3.12 on, one file serves all later versions.
nanobind_add_module(framepipe_core STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN framepipe ${core_sources})
set_target_properties(framepipe_core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
join_into_units(framepipe_core)
target_link_libraries(framepipe_core PRIVATE framepipe_shared nlohmann_json::nlohmann_json)
target_compile_definitions(framepipe_core PRIVATE FRAMEPIPE_VERSION="${PROJECT_VERSION}")
set_target_properties(framepipe_core PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON BUILD_RPATH_USE_ORIGIN ON)

file(GLOB sources CONFIGURE_DEPENDS framepipe/*.py framepipe/*.pyi framepipe/py.typed)
set(copies "")
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  add_custom_command(OUTPUT ${package}/${name} COMMAND ${CMAKE_COMMAND} -E copy ${source} ${package}/${name}
                     DEPENDS ${source} COMMENT "")
  list(APPEND copies ${package}/${name})
endforeach()

set(stubs ${package}/_stages.pyi)
add_custom_command(OUTPUT ${stubs} COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py ${package}
                   COMMAND Python::Interpreter -m compileall -qf ${package}
                   DEPENDS write_stubs.py framepipe_core ${copies} COMMENT "Writing the stages' type stubs")
add_custom_target(framepipe_python ALL DEPENDS ${stubs})

# With this, xarray finds its backend in the build folder too.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/framepipe.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: framepipe\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[xarray.backends]\nframepipe = framepipe._xarray:Backend\n")

install(TARGETS framepipe_core LIBRARY DESTINATION framepipe COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${sources} ${stubs} DESTINATION framepipe COMPONENT python EXCLUDE_FROM_ALL)
