find_package(fmt REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)

include(../cmake/source_groups.cmake)
include(engine/instruction_sets.cmake)
set_property(SOURCE engine/kernel_entry.cpp engine/sparse_entry.cpp
  PROPERTY COMPILE_OPTIONS ${RUNNEL_KERNEL_FLAGS})

# What bundles are made of goes into the library as text.
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  kernels/*.h bundle/firmware/*)
set(embedded_table ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.inc)
add_custom_command(OUTPUT ${embedded_table}
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} "-DFILES=${embedded}"
    -DOUTPUT=${embedded_table} -P ${CMAKE_CURRENT_SOURCE_DIR}/bundle/embed.cmake
  DEPENDS ${embedded} bundle/embed.cmake VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  graph/*.cpp plan/*.cpp ops/*.cpp formats/*.cpp compiler/*.cpp streaming/*.cpp quantize/*.cpp
  bundle/*.cpp api/*.cpp engine/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(kernel_entry|sparse_entry|embedded)[.]cpp$")
add_library(runnel STATIC bundle/embedded.cpp ${RUNNEL_KERNEL_OBJECTS})
add_library(runnel::runnel ALIAS runnel)
target_compile_features(runnel PUBLIC cxx_std_23)
target_compile_definitions(runnel PRIVATE RUNNEL_VERSION="${PROJECT_VERSION}")
# Nothing replaces the library's functions, so they may be inlined, and unused ones dropped.
target_compile_options(runnel PRIVATE -fno-semantic-interposition -ffunction-sections -fdata-sections)
target_include_directories(runnel
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE . ${PROTOZERO_INCLUDE_DIR} ${FLATBUFFERS_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_sources(runnel PRIVATE ${embedded_table})
set_source_files_properties(bundle/embedded.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR} COMPILE_OPTIONS "${RUNNEL_SMALL_CODE}")
target_link_libraries(runnel PRIVATE fmt::fmt ${PTHREADPOOL_LIBRARY} ${CMAKE_DL_LIBS})

# All but what a call runs, and what loading runs most, is built for size. That takes a third off it.
set(is_hot "/src/(engine/[a-z_]+|graph/[a-z_]+|plan/view|formats/onnx_tensor|api/(model|plan_cache|stream[a-z_]*))[.]cpp$")
set(hot ${sources})
list(FILTER hot INCLUDE REGEX ${is_hot})
list(REMOVE_ITEM sources ${hot})
runnel_add_in_groups(runnel NAME hot SOURCES ${hot})
runnel_add_in_groups(runnel SOURCES ${sources} OPTIONS ${RUNNEL_SMALL_CODE})

add_library(runnel_shared SHARED $<TARGET_OBJECTS:runnel> ${RUNNEL_KERNEL_OBJECTS})
add_library(runnel::shared ALIAS runnel_shared)
target_compile_features(runnel_shared INTERFACE cxx_std_23)
target_include_directories(runnel_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(runnel_shared PRIVATE $<TARGET_PROPERTY:runnel,LINK_LIBRARIES>)
target_link_options(runnel_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-Bsymbolic-functions
  LINKER:-z,pack-relative-relocs)
set_target_properties(runnel_shared PROPERTIES OUTPUT_NAME runnel EXPORT_NAME shared
  LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
