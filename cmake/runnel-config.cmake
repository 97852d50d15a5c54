# A C program needs the C++ linker too, for the library's runtime.
enable_language(CXX)

include(CMakeFindDependencyMacro)
find_dependency(fmt)
include(${CMAKE_CURRENT_LIST_DIR}/runnel-targets.cmake)
