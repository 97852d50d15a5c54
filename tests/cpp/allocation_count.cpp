// The linker's --wrap sends the C allocators here, and operator new is rebuilt on top of them.
#include "allocation_count.h"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace {

thread_local size_t count = 0;

void* counted(void* memory) {
  ++count;
  return memory;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace

size_t runnel::testing::allocation_count() { return count; }

extern "C" {
void* __real_malloc(size_t size);
void* __real_calloc(size_t elements, size_t size);
void* __real_aligned_alloc(size_t alignment, size_t size);

void* __wrap_malloc(size_t size) { return counted(__real_malloc(size)); }
void* __wrap_calloc(size_t elements, size_t size) { return counted(__real_calloc(elements, size)); }
void* __wrap_aligned_alloc(size_t alignment, size_t size) {
  return counted(__real_aligned_alloc(alignment, size));
}
}

void* operator new(size_t size) { return or_throw(std::malloc(std::max<size_t>(size, 1))); }

// Under AddressSanitizer this would otherwise be its own, which `free` does not match.
void* operator new(size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }

void* operator new(size_t size, std::align_val_t alignment) {
  const auto unit = static_cast<size_t>(alignment);
  return or_throw(std::aligned_alloc(unit, (size / unit + 1) * unit));
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }
