set(models ${CMAKE_CURRENT_BINARY_DIR}/models)
add_test(NAME c.write_models COMMAND write_test_models ${models})
set_tests_properties(c.write_models PROPERTIES FIXTURES_SETUP c_models)

foreach(program c_api_test builder_test)
  add_executable(${program} ${program}.c)
  target_compile_options(${program} PRIVATE -Wpedantic)
  target_link_libraries(${program} PRIVATE runnel::runnel)
endforeach()
add_test(NAME c.builder COMMAND builder_test built.onnx)
add_test(NAME c.api COMMAND c_api_test ${models})
set_tests_properties(c.api PROPERTIES FIXTURES_REQUIRED c_models)

# The same program, built by a C project that sees only an installed Runnel.
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
add_test(NAME c.install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
set_tests_properties(c.install PROPERTIES FIXTURES_SETUP installed)
add_test(NAME c.find_package COMMAND ${CMAKE_CTEST_COMMAND}
  --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/installed ${CMAKE_CURRENT_BINARY_DIR}/installed
  --build-generator ${CMAKE_GENERATOR}
  --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
    -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}
  --test-command c_api_test ${models})
set_tests_properties(c.find_package PROPERTIES FIXTURES_REQUIRED "installed;c_models")

# A program built by a plain compiler cannot link the sanitizers' library.
if(NOT RUNNEL_SANITIZE)
  include(GNUInstallDirs)
  add_test(NAME c.pkg_config
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/with_pkg_config.sh ${CMAKE_C_COMPILER} ${models})
  set_tests_properties(c.pkg_config PROPERTIES FIXTURES_REQUIRED "installed;c_models"
    ENVIRONMENT PKG_CONFIG_PATH=${prefix}/${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_test(NAME c.stripped_library_is_under_5_mb COMMAND sh -c
    [[ "$0" -o stripped.so "$1" && wc -c stripped.so && test $(wc -c < stripped.so) -lt 5000000 ]]
    ${CMAKE_STRIP} $<TARGET_FILE:runnel_shared>)
endif()
