/*
 * Tells a program's ThreadSanitizer about the order that twill's objects give, since it cannot see
 * the atomics of a library built without it. The address is only a name, and is never read.
 */
#ifndef TWILL_BASE_RACE_H
#define TWILL_BASE_RACE_H

#include "base/check.h"

/* Whether twill itself is built with these sanitizers: gcc has macros, and clang has features. */
#ifdef __has_feature
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
#define RACE_INSTRUMENTED 1
#else
#define RACE_INSTRUMENTED 0
#endif

#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#define ADDRESS_INSTRUMENTED 1
#else
#define ADDRESS_INSTRUMENTED 0
#endif

/* For a tool's entry points, which are NULL when the program does not have the tool. */
#define WEAK __attribute__((weak, visibility("default")))

/* For a function that reads a racing field on purpose, and can do with any value that it had. */
#define READS_RACILY __attribute__((no_sanitize("thread"), noinline))

/* A function that changes the sanitizers' current context must itself be out of their sight. */
#if defined(__clang__)
#define UNTRACED \
    __attribute__((disable_sanitizer_instrumentation, no_sanitize("address"), noinline))
#else
#define UNTRACED __attribute__((no_sanitize("thread", "address"), noinline))
#endif

/* For what such a function calls, which would be out of their sight too if it were inlined. */
#if ADDRESS_INSTRUMENTED || RACE_INSTRUMENTED
#define TRACED NOINLINE
#else
#define TRACED ALWAYS_INLINE
#endif

WEAK void __tsan_acquire(void *address);
WEAK void __tsan_release(void *address);
WEAK void AnnotateIgnoreWritesBegin(const char *file, int line);
WEAK void AnnotateIgnoreWritesEnd(const char *file, int line);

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

/*
 * The tool does see twill's calls into the C library, such as malloc and memset. These two hide the
 * accesses in between, for memory that the program never touches.
 */
static inline void race_ignore_begin(void)
{
    no_switch_begin();
    if (race_is_annotated())
        AnnotateIgnoreWritesBegin(NULL, 0);
}

static inline void race_ignore_end(void)
{
    if (race_is_annotated())
        AnnotateIgnoreWritesEnd(NULL, 0);
    no_switch_end();
}

#endif
