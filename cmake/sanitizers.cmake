# AddressSanitizer and UndefinedBehaviorSanitizer, with Clang. Any finding ends the program.
# The tests use a Debug build, which compiles faster. The fuzzers need the speed of a Release one.
set(CMAKE_CXX_FLAGS_DEBUG "-gline-tables-only -D_GLIBCXX_ASSERTIONS")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 ${CMAKE_CXX_FLAGS_DEBUG}")
string(APPEND CMAKE_CXX_FLAGS " -fsanitize=address,undefined -fno-sanitize-recover=all")
unset(RUNNEL_SMALL_CODE)
set(RUNNEL_GROUP_SIZE 32)

# With every check, unrolled tiles take ten times as long to compile. Those left out are of pointer
# arithmetic; each access is still checked. Undefined behaviour shows as an illegal instruction.
set(RUNNEL_KERNEL_FLAGS -O1 -fno-sanitize=null,pointer-overflow,object-size
  -fsanitize-trap=undefined -fsanitize-address-outline-instrumentation
  -fno-sanitize-address-use-after-scope)
