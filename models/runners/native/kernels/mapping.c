// Keeps the process alive if the weights file is cut short, or its disk fails, while a step reads the mapping.
//
// Such a read raises SIGBUS. The handler maps zeros over the whole file, so that the step runs to its end on every
// thread. `end_reading` then reports the fault, and the caller discards the step's results.
#include <stdbool.h>
#include <stddef.h>

#include "pool.h"

#ifdef _WIN32  // Windows lets nobody shorten a file that is mapped.
EXPORT int begin_reading(void *start, size_t size) { return 0; }
EXPORT bool end_reading(int reading) { return true; }
#else
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { MAX_READINGS = 64 };  // steps at one time; an engine runs one

typedef struct {
    _Atomic bool is_taken, has_faulted;
    _Atomic uintptr_t start, size;
} Reading;

static Reading readings[MAX_READINGS];
static struct sigaction earlier_action;

static void on_bus_error(int number, siginfo_t *fault, void *context) {
    for (Reading *reading = readings; reading < readings + MAX_READINGS; reading++) {
        uintptr_t size = reading->size, start = reading->start;
        if ((uintptr_t)fault->si_addr - start >= size) continue;
        reading->has_faulted = true;
        if (mmap((void *)start, size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANON, -1, 0) != MAP_FAILED) return;
    }
    sigaction(number, &earlier_action, NULL);  // The fault is not ours.
    raise(number);
}

static void install_handler(void) {
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigemptyset(&action.sa_mask);
    sigaction(SIGBUS, &action, &earlier_action);
}

// Guards a mapping until `end_reading` is given the result.
EXPORT int begin_reading(void *start, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    int at = 0;
    while (atomic_exchange(&readings[at].is_taken, true)) at = (at + 1) % MAX_READINGS;
    readings[at].start = (uintptr_t)start;
    readings[at].size = size;
    return at;
}

// Returns false if a read failed. The mapping then holds zeros for good.
EXPORT bool end_reading(int reading) {
    readings[reading].size = 0;
    bool has_faulted = atomic_exchange(&readings[reading].has_faulted, false);
    readings[reading].is_taken = false;
    return !has_faulted;
}
#endif
