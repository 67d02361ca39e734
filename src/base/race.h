/*
 * Tells a program's ThreadSanitizer about the order that twill's objects give, since it cannot see
 * the atomics of a library built without it. The address is only a name, and is never read.
 */
#ifndef TWILL_BASE_RACE_H
#define TWILL_BASE_RACE_H

#include "base/compiler.h"

#if defined(__SANITIZE_THREAD__)
#define RACE_INSTRUMENTED 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define RACE_INSTRUMENTED 1
#endif
#endif
#ifndef RACE_INSTRUMENTED
#define RACE_INSTRUMENTED 0
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak, visibility("default"))) void __tsan_acquire(void *address);
__attribute__((weak, visibility("default"))) void __tsan_release(void *address);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* An instrumented twill says nothing, so that its real atomics are what gets checked. */
static inline bool race_is_annotated(void)
{
    return !RACE_INSTRUMENTED && unlikely(__tsan_acquire != NULL);
}

static inline void race_acquire(const void *object)
{
    if (race_is_annotated())
        __tsan_acquire((void *)(uintptr_t)object);
}

static inline void race_release(const void *object)
{
    if (race_is_annotated())
        __tsan_release((void *)(uintptr_t)object);
}

#endif
