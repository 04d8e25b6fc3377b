# Builds with the tools of toolchain.yml, which are installed in the folder $FRAMEPIPE_TOOLS.

set(FRAMEPIPE_TOOLS $ENV{FRAMEPIPE_TOOLS} CACHE PATH "The portable toolchain")
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES FRAMEPIPE_TOOLS)
set(CMAKE_C_COMPILER ${FRAMEPIPE_TOOLS}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${FRAMEPIPE_TOOLS}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
list(PREPEND CMAKE_PREFIX_PATH ${FRAMEPIPE_TOOLS})
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
set(utf8cpp_DIR ${CMAKE_CURRENT_LIST_DIR})
