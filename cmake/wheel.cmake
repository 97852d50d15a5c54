# What the wheel holds besides python/runnel.
install(TARGETS _runnel LIBRARY DESTINATION runnel)
install(TARGETS runnel_cli RUNTIME DESTINATION runnel/bin)
install(FILES python/_runnel_command.py DESTINATION .)
install(DIRECTORY src/kernels/ DESTINATION runnel/include/runnel_kernels)

# The older kind of search path, which also serves the libraries' own dependencies.
foreach(program _runnel runnel_cli)
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
endforeach()
set_target_properties(_runnel PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(runnel_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)

# Every library but the C and C++ runtimes. A wheel holds no links, so each is copied under the name
# by which it is loaded.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR libraries
    MODULES $<TARGET_FILE:_runnel> EXECUTABLES $<TARGET_FILE:runnel_cli>
    PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+])[.]so")
  foreach(library IN LISTS libraries)
    get_filename_component(name ${library} NAME)
    get_filename_component(contents ${library} REALPATH)
    file(INSTALL ${contents} DESTINATION ${CMAKE_INSTALL_PREFIX}/runnel/lib RENAME ${name})
  endforeach()
]])
