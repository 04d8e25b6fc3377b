# Most files are short, and the compiler and clang-tidy spend their time on the same templates in each. Joined into
# larger units, they take a third of it.

set(joined_by_default OFF)  # ccache remakes less if each file is compiled alone.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(joined_by_default ON)
endif()
option(FRAMEPIPE_UNITS "Compile several sources as one unit" ${joined_by_default})

set(files_per_unit 24)
set(units_list ${PROJECT_BINARY_DIR}/units.txt)  # For .ci/tidy.py: one unit a line.
file(WRITE ${units_list} "")

# The names that a file defines outside any function or class. Members of a class from a header have no clash to fear.
function(names_defined_in file result)
  set(type "^(struct|class|enum class|using) ([A-Za-z0-9_]+)")
  set(other "^[A-Za-z[][^(={]* [*&]?([A-Za-z0-9_]+)(\\(| =|{)")
  file(READ ${file} text)
  string(REGEX REPLACE "[][;\\]" "" text "${text}")  # They would break the list of lines.
  string(REGEX MATCHALL "\n[A-Za-z][^\n]*" lines "${text}")
  set(names)
  foreach(line IN LISTS lines)
    string(STRIP "${line}" line)
    if(line MATCHES "${type}" AND NOT CMAKE_MATCH_2 STREQUAL "namespace")
      list(APPEND names ${CMAKE_MATCH_2})
    elseif(line MATCHES "${other}")
      list(APPEND names ${CMAKE_MATCH_1})
    endif()
  endforeach()
  set(${result} "${names}" PARENT_SCOPE)
endfunction()

# Files that define the same name go to different units. With LINT_ONLY, the target is compiled file by file.
function(join_into_units target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  set(units)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE file)
    names_defined_in(${file} names)
    list(APPEND names -)  # No name is like it, and the pattern is never empty.
    list(JOIN names "|" any_name)
    list(POP_BACK names)
    list(LENGTH units unit)
    foreach(each IN LISTS units)
      list(LENGTH files_${each} size)
      if(size LESS files_per_unit AND NOT " ${names_${each}} " MATCHES " (${any_name}) ")
        set(unit ${each})
        break()
      endif()
    endforeach()
    if(NOT unit IN_LIST units)
      list(APPEND units ${unit})
    endif()
    list(APPEND files_${unit} ${file})
    list(JOIN names " " names)
    string(APPEND names_${unit} "${names} ")
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${unit})
  endforeach()
  foreach(unit IN LISTS units)
    file(APPEND ${units_list} "${files_${unit}}\n")
  endforeach()
  if(FRAMEPIPE_UNITS AND NOT LINT_ONLY IN_LIST ARGN)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    target_compile_options(${target} PRIVATE -Wno-subobject-linkage)  # It takes the joined files for headers.
  endif()
endfunction()
