add_library(test_models STATIC onnx_writer.cpp test_models.cpp)
target_include_directories(test_models PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(test_models PUBLIC runnel::runnel)

add_executable(write_test_models write_test_models.cpp)
target_link_libraries(write_test_models PRIVATE test_models)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
# The replaced allocator stays out of the groups: GCC warns where it sees both sides of it.
add_executable(api_tests allocation_count.cpp)
runnel_add_in_groups(api_tests SOURCES ${sources})
target_link_libraries(api_tests PRIVATE test_models runnel_internal GTest::gmock GTest::gtest_main)
target_link_options(api_tests PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc)
gtest_discover_tests(api_tests)
