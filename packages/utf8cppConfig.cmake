# conda-forge's package holds only the headers.
find_path(UTF8CPP_INCLUDE_DIR utf8.h REQUIRED)
add_library(utf8cpp INTERFACE IMPORTED)
target_include_directories(utf8cpp INTERFACE ${UTF8CPP_INCLUDE_DIR})
