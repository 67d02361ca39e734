#include "real.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "bridge/interface.h"

#define REAL_NAME(name) #name,

_Atomic(any_function) real_functions[REAL_COUNT];

CALLED_EARLY any_function real_find(enum real_index index)
{
    static const char *const names[] = {REAL_FUNCTIONS(REAL_NAME)};
    /* twill's `errno` is a call into libtwill, which may be instrumented. */
    int *const error = __errno_location();
    const int saved = *error;
    /* On x86-64 these also exist for an older pthread_cond_t, and dlsym may give that version. */
    const bool has_two_versions = index == REAL_pthread_cond_wait ||
                                  index == REAL_pthread_cond_signal ||
                                  index == REAL_pthread_cond_broadcast;
    void *const found = has_two_versions ? dlvsym(RTLD_NEXT, names[index], CONDITION_VERSION)
                                         : dlsym(RTLD_NEXT, names[index]);
    if (!found) {
        fprintf(stderr, "twill: libtwill-libc finds no %s: link it before the C library\n",
                names[index]);
        abort();
    }
    *error = saved;
    atomic_store_explicit(&real_functions[index], (any_function)found, memory_order_relaxed);
    return (any_function)found;
}

/* All at once, since a signal handler could not look one up. */
__attribute__((constructor)) static void find_all(void)
{
    if (twill_libc_bridge.version != BRIDGE_VERSION) {
        fputs("twill: libtwill-libc and libtwill are of different versions\n", stderr);
        abort();
    }
    for (enum real_index index = 0; index < REAL_COUNT; index++)
        (void)real_get(index);
}
