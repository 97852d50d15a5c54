find_package(Python 3.10 COMPONENTS Interpreter Development.Module NumPy)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  set(needs "The Python module needs Python 3.10 or later with its headers, numpy and nanobind")
  if(SKBUILD)
    message(FATAL_ERROR "${needs}.")
  endif()
  message(WARNING "${needs}, so it is left out. Python_EXECUTABLE chooses the interpreter.")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_runnel NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN runnel ${sources})
target_link_libraries(_runnel PRIVATE runnel_internal Python::NumPy)
# Calls into the library are then direct, and its symbols clash with no other module's.
target_link_options(_runnel PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)

# With links to the sources beside the module, this folder serves as PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/runnel)
set_target_properties(_runnel PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB package_files CONFIGURE_DEPENDS runnel/*.py runnel/*.pyi runnel/py.typed)
foreach(file IN LISTS package_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS _runnel LIBRARY DESTINATION runnel)
endif()
