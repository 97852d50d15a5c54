# libFuzzer's targets. The kernels are left without coverage, since data hardly steers them.
# A Debug build only shows that they still compile.
target_compile_options(runnel PRIVATE $<$<CONFIG:Release>:-fsanitize=fuzzer-no-link>)

set(cli ${PROJECT_SOURCE_DIR}/src/cli)
add_library(fuzz_support OBJECT limited_memory.cpp exercise.cpp)
target_link_libraries(fuzz_support PUBLIC runnel_internal)

function(add_fuzzer name)
  add_executable(fuzz_${name} ${name}.cpp ${ARGN})
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
endfunction()

add_fuzzer(onnx)
add_fuzzer(tflite)
add_fuzzer(npy ${cli}/formats/npy.cpp ${cli}/recording.cpp ${cli}/files.cpp)
add_fuzzer(graph mutate.cpp)
