# The library and the kernels' tests, cross-compiled so that NEON can be tested under qemu-user.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
project(runnel_aarch64 VERSION 0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_options(-O1)
add_link_options(-static)
set(fmt_DIR ${CMAKE_CURRENT_SOURCE_DIR})

add_library(no_threads STATIC no_threads.cpp)
set(PTHREADPOOL_LIBRARY no_threads)

enable_testing()
add_subdirectory(../../src src EXCLUDE_FROM_ALL)
target_include_directories(runnel PUBLIC ../../include)
# Only the kernels are under test here, and the rest builds in half the time unoptimised.
target_compile_options(runnel PRIVATE -O0)
target_precompile_headers(runnel PRIVATE ../../cmake/common_headers.h)
add_subdirectory(../kernels kernels)
