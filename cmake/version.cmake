# What `framepipe --version` and the history of an output say about this build.

list(JOIN CMAKE_CUDA_ARCHITECTURES " sm_" gpu_architectures)
string(REGEX REPLACE "-(real|virtual)" "" gpu_architectures "sm_${gpu_architectures}")
set(libraries
  "Highway ${HIGHWAY_libhwy_VERSION}" "oneTBB ${TBB_VERSION}" "yaml-cpp ${YAML_VERSION}"
  "libdeflate ${CODECS_libdeflate_VERSION}" "zstd ${CODECS_libzstd_VERSION}" "Cairo ${CAIRO_VERSION}")
list(JOIN libraries ", " libraries)

set_property(SOURCE app/version.cpp pipeline/config/config.cpp pipeline/describe/report.cpp
  APPEND PROPERTY COMPILE_DEFINITIONS FRAMEPIPE_VERSION="${PROJECT_VERSION}")
set_property(SOURCE app/version.cpp
  APPEND PROPERTY COMPILE_DEFINITIONS FRAMEPIPE_LIBRARIES="${libraries}" FRAMEPIPE_GPU_ARCHITECTURES="${gpu_architectures}")
