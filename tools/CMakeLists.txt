add_executable(operator_page operator_page.cpp)
target_link_libraries(operator_page PRIVATE runnel_internal)

set(page ${PROJECT_SOURCE_DIR}/docs/operators.md)
add_custom_target(update_operator_page COMMAND operator_page ${page})
add_test(NAME operator_page_is_current COMMAND operator_page ${page} --check)
