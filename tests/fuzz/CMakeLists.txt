# Only the parsers are compiled. The linker drops what they do not call, and with it the need for other sources.
file(GLOB whole_folders CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/base/*.cpp ${PROJECT_SOURCE_DIR}/pipeline/config/*.cpp)
set(other_sources io/array/layout.cpp io/array/slab.cpp io/drivers/numpy_type.cpp io/pipe/header.cpp pipeline/chain.cpp pipeline/options.cpp)
list(TRANSFORM other_sources PREPEND ${PROJECT_SOURCE_DIR}/)

add_executable(framepipe_fuzz main.cpp targets.cpp ${whole_folders} ${other_sources})
target_link_libraries(framepipe_fuzz PRIVATE
  framepipe_options framepipe_hdf5 fmt::fmt PkgConfig::YAML nlohmann_json::nlohmann_json TBB::tbb utf8cpp)
target_include_directories(framepipe_fuzz SYSTEM PRIVATE ${DATE_INCLUDE_DIR})
target_compile_definitions(framepipe_fuzz PRIVATE FRAMEPIPE_VERSION="${PROJECT_VERSION}" _GLIBCXX_ASSERTIONS)
set(sanitizers -fsanitize=fuzzer,address,undefined)
target_compile_options(framepipe_fuzz PRIVATE ${sanitizers} -fno-sanitize-recover=all -gline-tables-only -ffunction-sections)
target_link_options(framepipe_fuzz PRIVATE ${sanitizers} LINKER:--gc-sections)
set_target_properties(framepipe_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
