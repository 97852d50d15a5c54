add_executable(operator_page operator_page.cpp)
target_link_libraries(operator_page PRIVATE runnel_internal)

set(docs ${PROJECT_SOURCE_DIR}/docs)
add_custom_target(update_operator_page
  COMMAND operator_page ${docs}/operators.md COMMAND operator_page ${docs}/limits.md)
foreach(page operators limits)
  add_test(NAME ${page}_page_is_current COMMAND operator_page ${docs}/${page}.md --check)
endforeach()
