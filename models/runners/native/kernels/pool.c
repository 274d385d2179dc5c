// Each thread begins with its own range of consecutive tasks, so that it reads memory in order, and then steals from
// the ends of the other ranges. A loop waits for its tasks and not for its threads, so a thread with no core delays
// nobody unless it has begun a task.
#include "pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

// A waiting thread spins for long enough to span the gap between two loops. Then it leaves the core to other programs.
#define SPIN_NS 100000

// A counter that threads can wait on.
typedef struct {
    _Atomic int64_t value;
    _Atomic int sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} Counter;

typedef struct {
    _Atomic uint64_t range;  // the first unclaimed task in the low 32 bits, and the range's end in the high 32
    Pool *pool;
    pthread_t thread;
    char padding[128];  // keeps two ranges out of one cache line
} Worker;

struct Pool {
    Task *task;
    void *context;
    _Atomic int threads;
    _Atomic bool is_closing;
    Counter loops_begun, tasks_done;
    Worker workers[];
};

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void add(Counter *counter, int64_t amount) {
    counter->value += amount;
    if (counter->sleepers) {
        pthread_mutex_lock(&counter->lock);
        pthread_mutex_unlock(&counter->lock);  // A thread that saw the old value is now surely waiting.
        pthread_cond_broadcast(&counter->changed);
    }
}

static void wait_for(Counter *counter, int64_t least) {
    for (int64_t deadline = now_ns() + SPIN_NS; now_ns() < deadline;)
        if (counter->value >= least) return;
    pthread_mutex_lock(&counter->lock);
    counter->sleepers++;
    while (counter->value < least) pthread_cond_wait(&counter->changed, &counter->lock);
    counter->sleepers--;
    pthread_mutex_unlock(&counter->lock);
}

// Takes the first or the last task of a worker's range. Returns -1 if it is empty.
static int64_t claim(Worker *worker, bool is_own) {
    uint64_t range = worker->range;
    while ((uint32_t)range < range >> 32)
        if (atomic_compare_exchange_weak(&worker->range, &range, is_own ? range + 1 : range - (UINT64_C(1) << 32)))
            return is_own ? (uint32_t)range : (range >> 32) - 1;
    return -1;
}

static void work(Pool *pool, int own) {
    int64_t done = 0;
    for (int turn = 0, threads = pool->threads; turn < threads; turn++)
        // `pool->task` is read only after a claim, because the loop cannot end while a claimed task is unfinished.
        for (int64_t index; (index = claim(&pool->workers[(own + turn) % threads], turn == 0)) >= 0; done++)
            pool->task(pool->context, index);
    if (done) add(&pool->tasks_done, done);
}

static void *serve(void *argument) {
    Worker *worker = argument;
    Pool *pool = worker->pool;
    for (int64_t seen = 0;;) {
        wait_for(&pool->loops_begun, seen + 1);
        seen = pool->loops_begun.value;
        if (pool->is_closing) return NULL;
        work(pool, (int)(worker - pool->workers));
    }
}

void run_tasks(Pool *pool, Task *task, void *context, int64_t count) {
    if (count == 1) {
        task(context, 0);
        return;
    }
    int64_t goal = pool->tasks_done.value + count;
    pool->task = task;
    pool->context = context;
    for (uint64_t at = 0, threads = pool->threads; at < threads; at++)
        pool->workers[at].range = count * at / threads | count * (at + 1) / threads << 32;
    add(&pool->loops_begun, 1);
    work(pool, 0);
    wait_for(&pool->tasks_done, goal);
}

Pool *create_pool(int threads) {
    Pool *pool = calloc(1, sizeof(Pool) + threads * sizeof(Worker));
    if (!pool) return NULL;
    pool->loops_begun = (Counter){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    pool->tasks_done = (Counter){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    for (pool->threads = 1; pool->threads < threads; pool->threads++) {
        Worker *worker = &pool->workers[pool->threads];
        worker->pool = pool;
        if (pthread_create(&worker->thread, NULL, serve, worker)) break;  // Fewer threads give the same results.
    }
    return pool;
}

void destroy_pool(Pool *pool) {
    pool->is_closing = true;
    add(&pool->loops_begun, 1);
    for (int at = 1; at < pool->threads; at++) pthread_join(pool->workers[at].thread, NULL);
    free(pool);
}
