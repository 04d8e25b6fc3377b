find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(utf8cpp REQUIRED)
find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET libhwy libhwy-contrib)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libdeflate libzstd liblzf)
pkg_check_modules(CAIRO REQUIRED IMPORTED_TARGET cairo)
pkg_check_modules(FONTCONFIG REQUIRED IMPORTED_TARGET fontconfig>=2.13.91)
find_path(DATE_INCLUDE_DIR date/julian.h REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)

add_library(framepipe_hdf5 INTERFACE)
target_include_directories(framepipe_hdf5 SYSTEM INTERFACE ${HDF5_C_INCLUDE_DIRS})
target_link_libraries(framepipe_hdf5 INTERFACE ${HDF5_C_LIBRARIES})

# Blosc is linked in where that is possible, so that it and its compressors add nothing to the time to start.
pkg_check_modules(BLOSC REQUIRED IMPORTED_TARGET blosc>=1.16)
add_library(framepipe_blosc INTERFACE)
foreach(name blosc lz4 snappy)
  find_library(${name}_ARCHIVE lib${name}.a HINTS ${BLOSC_LIBRARY_DIRS})
endforeach()
if(blosc_ARCHIVE AND lz4_ARCHIVE AND snappy_ARCHIVE)
  target_include_directories(framepipe_blosc SYSTEM INTERFACE ${BLOSC_INCLUDE_DIRS})
  add_library(framepipe_blosc_archives INTERFACE)
  target_link_libraries(framepipe_blosc_archives INTERFACE ${blosc_ARCHIVE} ${lz4_ARCHIVE} ${snappy_ARCHIVE} z PkgConfig::CODECS)
  # Debian's archives cannot go into a shared object.
  target_link_libraries(framepipe_blosc INTERFACE
    $<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,framepipe_blosc_archives,PkgConfig::BLOSC>)
else()
  target_link_libraries(framepipe_blosc INTERFACE PkgConfig::BLOSC)
endif()

# CPU kernels are compiled for AVX-512, AVX2 and a portable fallback. Each further target would add a whole compile.
add_library(framepipe_simd INTERFACE)
target_link_libraries(framepipe_simd INTERFACE PkgConfig::HIGHWAY)
target_include_directories(framepipe_simd SYSTEM INTERFACE ${RANDOM123_INCLUDE_DIR})
target_compile_definitions(framepipe_simd INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR))>")
