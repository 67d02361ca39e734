/* Telling that a call has got as far as it can, whether it waits on a thread or as a fiber. */
#ifndef TWILL_TESTS_LIBC_ASLEEP_H
#define TWILL_TESTS_LIBC_ASLEEP_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/test.h"

/* How often that thread has gone to sleep, or -1 if it is awake or gone. */
static inline int64_t sleeps_of_thread(long thread)
{
    char text[8192];
    (void)snprintf(text, sizeof text, "/proc/self/task/%ld/status", thread);
    FILE *const status = fopen(text, "re");
    if (!status)
        return -1;
    text[fread(text, 1, sizeof text - 1, status)] = '\0';
    CHECK_OK(fclose(status));
    static const char field[] = "\nvoluntary_ctxt_switches:";
    const char *const count = strstr(text, field);
    return count && strstr(text, "\nState:\tS") ? strtoll(count + strlen(field), NULL, 10) : -1;
}

/* The sum of that over every thread but the caller, or -1. */
static inline int64_t sleeps_of_others(void)
{
    DIR *const threads = opendir("/proc/self/task");
    CHECK(threads);
    int64_t sum = 0;
    for (const struct dirent *entry; sum >= 0 && (entry = readdir(threads));) {
        const long thread = strtol(entry->d_name, NULL, 10);
        const int64_t sleeps = thread > 0 && thread != gettid() ? sleeps_of_thread(thread) : 0;
        sum = sleeps < 0 ? -1 : sum + sleeps;
    }
    CHECK_OK(closedir(threads));
    return sum;
}

/* It takes two looks, since a thread may wake one that has been passed and then sleep itself. */
static inline bool others_are_asleep(void)
{
    const int64_t sleeps = sleeps_of_others();
    return sleeps >= 0 && sleeps == sleeps_of_others();
}

#endif
