# The benchmarks' C++ programs. `make build-peers` installs the peers and sets their path.
set(RUNNEL_BENCH_PEERS "" CACHE PATH "A prefix with oneDNN, and with ONNX Runtime's headers")

add_executable(bench_hardware native/hardware.cpp)
target_compile_options(bench_hardware PRIVATE -march=native -ffp-contract=fast)
target_link_libraries(bench_hardware PRIVATE fmt::fmt)

if(RUNNEL_BENCH_PEERS)
  add_executable(bench_stack EXCLUDE_FROM_ALL
    native/stack.cpp native/with_onednn.cpp native/with_onnx_runtime.cpp)
  target_include_directories(bench_stack SYSTEM PRIVATE
    ${RUNNEL_BENCH_PEERS}/include ${RUNNEL_BENCH_PEERS}/include/onnxruntime/core/session)
  # The Python package has the newest ONNX Runtime, but not under the name that programs load.
  find_package(Python REQUIRED COMPONENTS Interpreter)
  file(GLOB packaged ${Python_SITEARCH}/onnxruntime/capi/libonnxruntime.so.*)
  set(onnxruntime ${CMAKE_CURRENT_BINARY_DIR}/libonnxruntime.so.1)
  file(CREATE_LINK ${packaged} ${onnxruntime} SYMBOLIC)
  # oneDNN needs the newer C++ library that came with it.
  target_link_libraries(bench_stack PRIVATE runnel::runnel fmt::fmt ${onnxruntime}
    ${RUNNEL_BENCH_PEERS}/lib/libdnnl.so ${RUNNEL_BENCH_PEERS}/lib/libstdc++.so.6)
  set_target_properties(bench_stack PROPERTIES BUILD_RPATH ${CMAKE_CURRENT_BINARY_DIR})
endif()
