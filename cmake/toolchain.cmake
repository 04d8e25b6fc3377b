# Languages, warnings and sanitizers, gathered in the target framepipe_options.

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "framepipe needs GCC 12 or newer, and this is ${CMAKE_CXX_COMPILER_VERSION}. Set CXX to a newer one.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # A host may link the library into a shared one.
# Only kernels/ and a few byte-shuffling loops are hot, and they ask for -O3. The rest builds much faster this way.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
set(hot_optimisation -O3)
if(FRAMEPIPE_SANITIZE)
  set(hot_optimisation -O1)  # Unrolled loops full of checks take many minutes to compile.
endif()

if(FRAMEPIPE_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      # One architecture keeps builds short: that of the local GPU, or Hopper without one.
      execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                      OUTPUT_VARIABLE local_gpus ERROR_QUIET)
      if(local_gpus MATCHES "^([0-9]+)\\.([0-9])")
        set(CMAKE_CUDA_ARCHITECTURES "${CMAKE_MATCH_1}${CMAKE_MATCH_2}" CACHE STRING "GPU architectures")
      else()
        set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "GPU architectures")
      endif()
    endif()
    enable_language(CUDA)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
      message(FATAL_ERROR "framepipe needs CUDA 12 or newer. Pass -DFRAMEPIPE_CUDA=OFF to build for the CPU only.")
    endif()
    find_package(CUDAToolkit REQUIRED)
    if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Does not know nvcc's flag yet.
      set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
      set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
    endif()
    set(CMAKE_CUDA_STANDARD 20)
    set(CMAKE_CUDA_FLAGS_RELEASE "-O1 -DNDEBUG")  # Host code; device code is always optimised fully.
  else()
    message(STATUS "No CUDA compiler found: building the CPU back end only")
    set(FRAMEPIPE_CUDA OFF)
  endif()
endif()

add_library(framepipe_options INTERFACE)
target_include_directories(framepipe_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(framepipe_options INTERFACE FRAMEPIPE_CUDA=$<BOOL:${FRAMEPIPE_CUDA}>)
# In joined files, one's locals may well be named like another's constants.
set(joined "$<BOOL:$<TARGET_PROPERTY:UNITY_BUILD>>")
target_compile_options(framepipe_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow$<${joined}:=local>;-Wno-missing-field-initializers;-Wno-psabi>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--extended-lambda;-Xcompiler=-Wall>"
  # Position-independent code is then inlined as any other.
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition;-fvisibility-inlines-hidden>")
if(FRAMEPIPE_WERROR)
  target_compile_options(framepipe_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()
if(FRAMEPIPE_SANITIZE)
  target_compile_options(framepipe_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${FRAMEPIPE_SANITIZE};-fno-sanitize-recover=all;-g1>")
  target_link_options(framepipe_options INTERFACE -fsanitize=${FRAMEPIPE_SANITIZE})
endif()

# Most files are short, and spend their time in these headers. ccache would refuse files that use a precompiled one.
function(precompile_headers target)
  if(CMAKE_CXX_COMPILER_LAUNCHER)
    return()
  endif()
  foreach(header algorithm array atomic chrono cmath complex functional map memory mutex optional set span string
                 variant vector fmt/core.h)
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()
endfunction()
