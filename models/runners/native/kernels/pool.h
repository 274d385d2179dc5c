// A pool of threads that run the tasks of one loop at a time, and sleep when there is none.
#pragma once

#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

typedef struct Pool Pool;
typedef void Task(void *context, int64_t index);

// The caller of `run_tasks` counts as one of the threads. Returns NULL if there is no memory.
EXPORT Pool *create_pool(int threads);
EXPORT void destroy_pool(Pool *pool);

// Runs `task` for each index below `count`, and returns when all are done.
void run_tasks(Pool *pool, Task *task, void *context, int64_t count);
