# Builds firmware.elf from digits.onnx in the build folder. Configure with --toolchain arm.cmake.
cmake_minimum_required(VERSION 4.4)
project(keyword_firmware LANGUAGES C CXX)

set(INPUT features CACHE STRING "The model's input: features or samples")
set(CHUNK 1 CACHE STRING "Its frames in each step")

# The bundle holds a CMake file, so it is written while configuring, and again if the model changes.
set(model ${PROJECT_BINARY_DIR}/digits.onnx)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model})
execute_process(
  COMMAND runnel compile ${model} -o ${PROJECT_BINARY_DIR}/bundle --target ${CPU}
    --stream-axis ${INPUT}=1 --chunk ${CHUNK}
  COMMAND_ERROR_IS_FATAL ANY)
include(${PROJECT_BINARY_DIR}/bundle/digits.cmake)

add_executable(firmware.elf main.c startup.c)
target_compile_definitions(firmware.elf PRIVATE INPUT=in_${INPUT})
target_compile_options(firmware.elf PRIVATE -O2)
target_link_libraries(firmware.elf PRIVATE digits m)
target_link_options(firmware.elf PRIVATE -T${PROJECT_SOURCE_DIR}/board.ld
  -nostartfiles --specs=nano.specs --specs=rdimon.specs -Wl,--gc-sections)
# The bundle needs no C++ library, so the C compiler links.
set_target_properties(firmware.elf PROPERTIES LINKER_LANGUAGE C)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
