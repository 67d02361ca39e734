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
 * macro takes up to sixteen fields.
 */
#ifdef __cplusplus
extern "C++" {
template <typename Value> struct twill_field_ {
    size_t offset;
    Value value;
    /* In place of the implicit ones, which a value that converts to anything would fit too. */
    void operator=(const volatile twill_field_ &) = delete;
    twill_field_ &operator=(Value given) /* NOLINT(misc-unconventional-assign-operator) */
    {
        value = given;
        return *this;
    }
};

/* Hidden, or its variable would keep a plug-in from being unloaded. */
template <typename Options> struct __attribute__((visibility("hidden"))) twill_fields_ {
    static Options of; /* only its members' addresses are used */

    template <typename Value> twill_field_<Value> operator+(const Value &member) const
    {
        const char *const start = reinterpret_cast<const char *>(&of);
        return {static_cast<size_t>(reinterpret_cast<const char *>(&member) - start), Value()};
    }
    int operator+(const Options & /*no_field*/) const
    {
        return 0;
    }
};
template <typename Options> Options twill_fields_<Options>::of;

template <typename Options> struct twill_options_ {
    Options options;

    twill_options_() : options()
    {
        options.size = sizeof options;
    }
    template <typename Value> twill_options_ &with(const twill_field_<Value> &field)
    {
        *reinterpret_cast<Value *>(reinterpret_cast<char *>(&options) + field.offset) = field.value;
        return *this;
    }
    twill_options_ &with(int /*no_field*/)
    {
        return *this;
    }
    Options *made()
    {
        return &options;
    }
};
}
/*
 * C++11 has no designated initializers. So `.field = value` becomes `(fields + of.field) = value`,
 * within the caller's own expression, where the temporaries in a value last as long as the options.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TWILL_FILL1_(o, field) .with(twill_fields_<o>() + twill_fields_<o>::of field)
#define TWILL_FILL4_(o, a, b, c, d) \
    TWILL_FILL1_(o, a) TWILL_FILL1_(o, b) TWILL_FILL1_(o, c) TWILL_FILL1_(o, d)
#define TWILL_FILL_(o, a, b, c, d, e, f, g, h, i, j, k, l, m, n, p, q, ...)     \
    twill_options_<o>() TWILL_FILL4_(o, a, b, c, d) TWILL_FILL4_(o, e, f, g, h) \
        TWILL_FILL4_(o, i, j, k, l) TWILL_FILL4_(o, m, n, p, q)
#define TWILL_MAKE_OPTIONS(type, ...) \
    (TWILL_FILL_(type, __VA_ARGS__, , , , , , , , , , , , , , , , , ).made())
/* NOLINTEND(bugprone-macro-parentheses) */
#else
#define TWILL_MAKE_OPTIONS(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})
#endif

#endif
