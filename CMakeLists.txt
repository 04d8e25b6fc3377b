cmake_minimum_required(VERSION 3.25)
project(framepipe VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Signal processing for frames of sample vectors")

option(FRAMEPIPE_CUDA "Build the CUDA back end if a CUDA compiler is found" ON)
option(FRAMEPIPE_TESTS "Build the tests" ON)
option(FRAMEPIPE_PYTHON "Build the Python module; needs nanobind in the Python that Python_EXECUTABLE names" OFF)
option(FRAMEPIPE_WERROR "Treat compiler warnings as errors" OFF)
option(FRAMEPIPE_FUZZ "Build the libFuzzer program; needs Clang" OFF)
set(FRAMEPIPE_SANITIZE "" CACHE STRING "Sanitizers for host code, such as address,undefined or thread")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/units.cmake)
if(FRAMEPIPE_TOOLS)
  include(packages/portable.cmake)
endif()

# One library per folder. Includes run one way: app -> pipeline -> kernels, io -> base.
# pipeline/ implements the public header in include/.
function(framepipe_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(FRAMEPIPE_CUDA)
    file(GLOB_RECURSE gpu_sources CONFIGURE_DEPENDS ${folder}/*.cu)
  endif()
  add_library(framepipe_${folder} STATIC ${sources} ${gpu_sources})
  target_link_libraries(framepipe_${folder} PUBLIC framepipe_options ${ARGN})
endfunction()

framepipe_library(base fmt::fmt Threads::Threads)
join_into_units(framepipe_base)
target_link_libraries(framepipe_base PRIVATE TBB::tbb utf8cpp)
target_include_directories(framepipe_base SYSTEM PRIVATE ${DATE_INCLUDE_DIR})

framepipe_library(kernels framepipe_base)
target_link_libraries(framepipe_kernels PRIVATE framepipe_simd ${CMAKE_DL_LIBS})
target_compile_options(framepipe_kernels PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:${hot_optimisation};-fno-math-errno;-fno-trapping-math;-ffp-contract=fast>")
precompile_headers(framepipe_kernels)
join_into_units(framepipe_kernels LINT_ONLY)  # The size of a unit decides what is inlined.
if(FRAMEPIPE_CUDA)
  target_link_libraries(framepipe_kernels PUBLIC CUDA::cudart_static)
  set_property(SOURCE kernels/fft/cufft.cu PROPERTY COMPILE_DEFINITIONS
               FRAMEPIPE_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
endif()

framepipe_library(io framepipe_base framepipe_hdf5)
target_link_libraries(framepipe_io PRIVATE framepipe_blosc PkgConfig::CODECS nlohmann_json::nlohmann_json)
join_into_units(framepipe_io)
set_source_files_properties(io/array/bytes.cpp io/array/packed_numbers.cpp io/array/slab.cpp
  io/drivers/mseed/record.cpp io/drivers/mseed/steim.cpp PROPERTIES COMPILE_OPTIONS -O3)

framepipe_library(pipeline framepipe_kernels framepipe_io)
target_link_libraries(framepipe_pipeline PRIVATE PkgConfig::YAML utf8cpp nlohmann_json::nlohmann_json)
join_into_units(framepipe_pipeline)

file(GLOB_RECURSE app_sources CONFIGURE_DEPENDS app/*.cpp)
add_executable(framepipe ${app_sources})
target_link_libraries(framepipe PRIVATE framepipe_pipeline CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::CAIRO
  PkgConfig::FONTCONFIG framepipe_gif)
join_into_units(framepipe)
include(cmake/version.cmake)

add_subdirectory(bench)

if(FRAMEPIPE_PYTHON)
  include(cmake/wheel.cmake)
  add_subdirectory(python)
endif()

if(FRAMEPIPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/package.cmake)
