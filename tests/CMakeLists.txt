find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(cpp)
add_subdirectory(c)
add_subdirectory(kernels)
if(RUNNEL_SANITIZE)
  add_subdirectory(fuzz)
endif()
