# Compiles each kernel for each instruction set, and lists the objects in RUNNEL_KERNEL_OBJECTS.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets portable avx2 avx512 avx512_vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets portable neon neon_dot)
else()
  set(instruction_sets portable)
endif()
set(avx2_flags -mavx2 -mfma)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
set(avx512_vnni_flags ${avx512_flags} -mavx512vnni)
set(neon_dot_flags -march=armv8.2-a+dotprod)

set(kernel_list ${CMAKE_CURRENT_LIST_DIR}/../plan/kernel_list.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_list})
file(READ ${kernel_list} kernel_table)
string(REGEX MATCHALL "  X\\([a-z_0-9]+, [A-Za-z0-9]+, [a-z_0-9]+\\)" kernel_rows "${kernel_table}")

# Compiles a source of this folder for the caller's `set`, which extends `base`.
function(runnel_add_kernel_object name source)
  string(SUBSTRING ${base} 0 1 initial)
  string(TOUPPER ${initial} initial)
  string(SUBSTRING ${base} 1 -1 rest)
  add_library(${name} OBJECT ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${source})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/..)
  # Kernels fuse multiplies by hand. Left to the compiler, two tile shapes could round differently.
  target_compile_options(${name} PRIVATE ${${set}_flags} -ffp-contract=off -fno-math-errno)
  target_compile_definitions(${name} PRIVATE
    RUNNEL_SET=${set} RUNNEL_BASE_SET=${base} $<$<NOT:$<STREQUAL:${set},${base}>>:RUNNEL_EXTENDS_SET>
    RUNNEL_ISA=${initial}${rest} RUNNEL_ISA_HEADER="kernels/simd/${base}.h")
  # A linter gains nothing from seeing each kernel once more for every instruction set.
  if(NOT set STREQUAL portable AND NOT name MATCHES "copy|digits")
    set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  list(APPEND RUNNEL_KERNEL_OBJECTS $<TARGET_OBJECTS:${name}>)
  return(PROPAGATE RUNNEL_KERNEL_OBJECTS)
endfunction()

set(RUNNEL_KERNEL_OBJECTS)
foreach(set IN LISTS instruction_sets)
  string(REGEX MATCH "^[a-z0-9]+" base ${set})
  runnel_add_kernel_object(runnel_sparse_entry_${set} sparse_entry.cpp)
  foreach(row IN LISTS kernel_rows)
    # An extension for byte products changes only the kernels that multiply bytes.
    if(NOT set STREQUAL base AND NOT row MATCHES "integer_product|integer_recurrent|digits")
      continue()
    endif()
    if(set STREQUAL base AND row MATCHES "digits")
      continue()
    endif()
    # These use no vectors.
    if(NOT set STREQUAL portable AND row MATCHES "top_k|wide_map|wide_reduce")
      continue()
    endif()
    string(REGEX MATCH "([a-z_0-9]+), ([A-Za-z0-9]+), ([a-z_0-9]+)" unused ${row})
    set(name runnel_${CMAKE_MATCH_1}_${set})
    runnel_add_kernel_object(${name} kernel_entry.cpp)
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_MATCH_1 STREQUAL integer_product
        AND NOT set STREQUAL portable)
      # Both spend registers on the loops around a tile, which costs short int8 sums up to a sixth.
      target_compile_options(${name} PRIVATE -fno-ivopts -fno-tree-slp-vectorize)
    endif()
    target_compile_definitions(${name} PRIVATE
      RUNNEL_KERNEL=${CMAKE_MATCH_1} RUNNEL_PARAMS=${CMAKE_MATCH_2}
      RUNNEL_KERNEL_HEADER="kernels/${CMAKE_MATCH_3}.h")
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 17
        AND name MATCHES "(map|normalise|recurrent(_f16|_int8)?|runnel_product)_avx")
      # This pass loads the constants of every case ahead of a switch, and spills the values that
      # pass through it. That costs whole models up to a tenth. GCC prints a note of the option.
      target_compile_options(${name} PRIVATE -fdisable-rtl-x86_cse)
    endif()
  endforeach()
endforeach()
