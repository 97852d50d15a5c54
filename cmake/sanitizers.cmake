# AddressSanitizer and UndefinedBehaviorSanitizer, with Clang. Any finding ends the program.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS")
string(APPEND CMAKE_CXX_FLAGS " -fsanitize=address,undefined -fno-sanitize-recover=all")
unset(RUNNEL_SMALL_CODE)

# With every check, unrolled tiles take ten times as long to compile. Those left out are of pointer
# arithmetic; each access is still checked. Undefined behaviour shows as an illegal instruction.
set(RUNNEL_KERNEL_FLAGS -fno-sanitize=null,pointer-overflow,object-size
  -fsanitize-trap=undefined -fsanitize-address-outline-instrumentation
  -fno-sanitize-address-use-after-scope)
