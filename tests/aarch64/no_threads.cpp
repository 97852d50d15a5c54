// Debian has no pthreadpool for cross-compiling. These tests use one thread, so no pool starts.
#include <pthreadpool.h>

pthreadpool_t pthreadpool_create(size_t) { return nullptr; }
void pthreadpool_destroy(pthreadpool_t) {}
size_t pthreadpool_get_threads_count(pthreadpool_t) { return 1; }
void pthreadpool_parallelize_1d(pthreadpool_t, pthreadpool_task_1d_t, void*, size_t, uint32_t) {}
