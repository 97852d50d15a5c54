cmake_minimum_required(VERSION 4.4)
project(uses_runnel LANGUAGES C)

find_package(runnel REQUIRED)
set(CMAKE_C_STANDARD 23)
add_executable(c_api_test ../c_api_test.c)
target_link_libraries(c_api_test PRIVATE runnel::runnel)
