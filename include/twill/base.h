/* What every twill header needs: the task function, errno, and the options macros. */
#ifndef TWILL_BASE_H
#define TWILL_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A call that skips the linker's stub saves a jump, which is a twentieth of a lock. */
#if __has_attribute(noplt)
#define TWILL_API __attribute__((noplt)) __attribute__((visibility("default")))
#else
#define TWILL_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define TWILL_BEGIN_DECLS extern "C" {
#define TWILL_END_DECLS }
#else
#define TWILL_BEGIN_DECLS
#define TWILL_END_DECLS
#endif

TWILL_BEGIN_DECLS

/** The body of a fiber or a job. A negative result is an error. */
typedef int (*twill_fn)(void *arg);

/**
 * Returns the address of the caller's errno; use it through the errno macro.
 *
 * The C library lets the compiler keep that address across calls, which goes wrong once a fiber
 * resumes on another thread. So twill redefines errno through this function, and carries the value
 * along with the fiber. Do not write `errno = call_that_waits()`: the address may be taken first.
 */
TWILL_API int *twill_errno_location(void);

TWILL_END_DECLS

#undef errno
#define errno (*twill_errno_location())

/*
 * TWILL_MAKE_OPTIONS(type, .field = value, ...) is a pointer to options with `size` filled in.
 * They last to the end of the block in C, and to the end of the full expression in C++, where the
 * macro takes up to sixteen fields and must stand inside a function.
 */
#ifdef __cplusplus
extern "C++" {
template <typename Options> struct twill_options_maker_ {
    Options options;
    template <typename Fill> Options *filled(Fill fill)
    {
        options.size = sizeof options;
        fill(options);
        return &options;
    }
};
}
/* C++11 has no designated initializers, so each `.field = value` becomes an assignment. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TWILL_FILL4_(o, a, b, c, d) (void)(o a), (void)(o b), (void)(o c), (void)(o d)
#define TWILL_FILL_(o, a, b, c, d, e, f, g, h, i, j, k, l, m, n, p, q, ...)                \
    TWILL_FILL4_(o, a, b, c, d), TWILL_FILL4_(o, e, f, g, h), TWILL_FILL4_(o, i, j, k, l), \
        TWILL_FILL4_(o, m, n, p, q)
#define TWILL_MAKE_OPTIONS(type, ...)                                         \
    (twill_options_maker_<type>().filled([&](type &twill_o_) {                \
        TWILL_FILL_(twill_o_, __VA_ARGS__, , , , , , , , , , , , , , , , , ); \
    }))
/* NOLINTEND(bugprone-macro-parentheses) */
#else
#define TWILL_MAKE_OPTIONS(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})
#endif

#endif
