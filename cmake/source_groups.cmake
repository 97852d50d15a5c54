# C++ files spend most of their time on the same standard templates, so they compile several times
# as fast in groups. Local names must therefore be unique in each folder. CMake's own unity builds
# leave out files with options, and miss the compiler's cache once Runnel is a subdirectory.
set(RUNNEL_GROUP_SIZE 8 CACHE STRING "How many files of a folder are compiled as one")

# Adds the SOURCES to a target, to be compiled with the OPTIONS. NAME tells its groups from others.
function(runnel_add_in_groups target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" NAME "SOURCES;OPTIONS")
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  set(groups)
  foreach(source IN LISTS given_SOURCES)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${root})
    cmake_path(GET source PARENT_PATH folder)
    list(LENGTH files_in_${folder} earlier)
    list(APPEND files_in_${folder} ${source})
    math(EXPR number "${earlier} / ${RUNNEL_GROUP_SIZE}")
    set(group ${folder}/${given_NAME}${number})
    list(APPEND groups ${group})
    string(APPEND text_of_${group} "#include \"${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES groups)
  foreach(group IN LISTS groups)
    set(file ${CMAKE_BINARY_DIR}/runnel_groups/${group}.cpp)
    file(CONFIGURE OUTPUT ${file} CONTENT "${text_of_${group}}")
    set_property(SOURCE ${file} PROPERTY COMPILE_OPTIONS ${given_OPTIONS})
    target_sources(${target} PRIVATE ${file})
  endforeach()
  target_include_directories(${target} PRIVATE ${root})
endfunction()
