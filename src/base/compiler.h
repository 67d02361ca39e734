/* Hints to the compiler and the processor. */
#ifndef TWILL_BASE_COMPILER_H
#define TWILL_BASE_COMPILER_H

#include <assert.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
/* For what runs around every sleep and request. The linker keeps these together, on few pages. */
#define HOT __attribute__((hot))
#define COLD __attribute__((cold, noinline))
#define NORETURN __attribute__((noreturn))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

#define CACHE_LINE 64
#define OWN_LINE alignas(CACHE_LINE)
/* For the shortest paths, whose speed otherwise moves by a tenth with where they happen to land. */
#define STARTS_LINE __attribute__((aligned(CACHE_LINE)))
#define container_of(pointer, type, field) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, field)))
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* For sorting: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* One turn of a spin. AArch64's `yield` is a no-op on most cores; `isb` really waits. */
#if defined(__x86_64__)
#define CPU_PAUSE() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define CPU_PAUSE() __asm__ volatile("isb" ::: "memory")
#else
#error "twill runs on x86-64 and AArch64"
#endif

static inline void cpu_pause_times(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        CPU_PAUSE();
}

/* The least n with 2^n >= value. */
static inline unsigned log2_ceiling(uint64_t value)
{
    return value <= 1 ? 0 : 64 - (unsigned)__builtin_clzll(value - 1);
}

/* `unit` is a power of two. */
static inline size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

#endif
