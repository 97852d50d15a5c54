find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(file_formats REQUIRED IMPORTED_TARGET libzip sndfile soxr)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(runnel_cli)
runnel_add_in_groups(runnel_cli SOURCES ${sources})
target_link_libraries(runnel_cli PRIVATE
  runnel_internal CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::file_formats)
set_target_properties(runnel_cli PROPERTIES
  OUTPUT_NAME runnel RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
