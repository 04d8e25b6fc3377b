# Only the parsers and the drivers are compiled. The linker drops what they do not call, and so the need for more.
file(GLOB_RECURSE whole_folders CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/base/*.cpp ${PROJECT_SOURCE_DIR}/io/*.cpp ${PROJECT_SOURCE_DIR}/pipeline/config/*.cpp)
set(other_sources pipeline/chain.cpp pipeline/options.cpp)
list(TRANSFORM other_sources PREPEND ${PROJECT_SOURCE_DIR}/)

add_executable(framepipe_fuzz main.cpp containers.cpp targets.cpp ${whole_folders} ${other_sources})
target_link_libraries(framepipe_fuzz PRIVATE
  framepipe_options framepipe_hdf5 framepipe_blosc fmt::fmt PkgConfig::CODECS PkgConfig::YAML
  nlohmann_json::nlohmann_json TBB::tbb utf8cpp)
target_include_directories(framepipe_fuzz SYSTEM PRIVATE ${DATE_INCLUDE_DIR})
target_compile_definitions(framepipe_fuzz PRIVATE FRAMEPIPE_VERSION="${PROJECT_VERSION}" _GLIBCXX_ASSERTIONS)
set(sanitizers -fsanitize=fuzzer,address,undefined)
target_compile_options(framepipe_fuzz PRIVATE ${sanitizers} -fno-sanitize-recover=all -gline-tables-only -ffunction-sections)
target_link_options(framepipe_fuzz PRIVATE ${sanitizers} LINKER:--gc-sections)
set_target_properties(framepipe_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
