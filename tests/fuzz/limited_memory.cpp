// A valid model may need gigabytes, which a fuzzer has no time for. Large allocations fail here as
// they do under a limit on address space, so the paths that report that are fuzzed too.
#include <algorithm>
#include <cstdlib>
#include <new>

extern "C" const char* __asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
  return "allocator_may_return_null=1:max_allocation_size_mb=32:quarantine_size_mb=64:handle_"
         "sigill=1";
}

// The sanitizer's own would end the process, where this must throw.
void* operator new(size_t size) {
  void* memory = std::malloc(std::max<size_t>(size, 1));
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
