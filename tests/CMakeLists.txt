find_package(doctest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS base/*.cpp io/*.cpp kernels/*.cpp pipeline/*.cpp support/*.cpp)
list(APPEND test_sources fuzz/containers.cpp fuzz/targets.cpp fuzz/replay.cpp)
set_source_files_properties(fuzz/replay.cpp PROPERTIES COMPILE_DEFINITIONS CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus")
set_source_files_properties(kernels/line_plan.cpp PROPERTIES INCLUDE_DIRECTORIES "${HIGHWAY_INCLUDE_DIRS}")
add_executable(framepipe_tests ${test_sources})
target_link_libraries(framepipe_tests PRIVATE framepipe_pipeline doctest::doctest)
target_compile_definitions(framepipe_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # It holds doctest itself.
join_into_units(framepipe_tests)
set_target_properties(framepipe_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_test(NAME cpu COMMAND framepipe_tests --test-suite-exclude=gpu)
add_test(NAME gpu COMMAND framepipe_tests --test-suite=gpu)
set_tests_properties(gpu PROPERTIES SKIP_REGULAR_EXPRESSION "no usable GPU")

if(FRAMEPIPE_FUZZ)
  add_subdirectory(fuzz)
endif()
