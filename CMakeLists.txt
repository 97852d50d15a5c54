cmake_minimum_required(VERSION 3.22)
project(runnel VERSION 0.1.0 LANGUAGES C CXX)

option(RUNNEL_CLI "Build the runnel command" ${PROJECT_IS_TOP_LEVEL})
option(RUNNEL_PYTHON "Build the Python module" ${PROJECT_IS_TOP_LEVEL})
option(RUNNEL_TESTS "Build the C and C++ tests" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

add_subdirectory(src)

# The library with the headers under src/, for the faces and tests that are built with it.
find_package(fmt REQUIRED)
add_library(runnel_internal INTERFACE)
target_include_directories(runnel_internal INTERFACE src)
target_link_libraries(runnel_internal INTERFACE runnel::runnel fmt::fmt)

if(RUNNEL_PYTHON)
  add_subdirectory(python)
endif()
