# The library and the kernels' tests, cross-compiled so that NEON can be tested under qemu-user.
cmake_minimum_required(VERSION 4.4)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
project(runnel_aarch64 VERSION 0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The libraries that are only headers come from the host.
add_compile_options(-O1 -idirafter/usr/include)
add_link_options(-static)
set(RUNNEL_GROUP_SIZE 32)
set(fmt_DIR ${CMAKE_CURRENT_SOURCE_DIR})

add_library(no_threads STATIC no_threads.cpp)
set(PTHREADPOOL_LIBRARY no_threads)

enable_testing()
add_subdirectory(../../src src EXCLUDE_FROM_ALL)
target_include_directories(runnel PUBLIC ../../include)
# Only the kernels are under test here, and the rest builds in half the time unoptimised.
target_compile_options(runnel PRIVATE -O0)
add_subdirectory(../kernels kernels)
