/*
 * Thread-local pointers that are safe to read on both sides of a switch. Compilers keep a
 * thread-local's address across calls, and a fiber may come back on another thread.
 */
#ifndef TWILL_ARCH_THREAD_LOCAL_H
#define TWILL_ARCH_THREAD_LOCAL_H

#include <stdint.h>

#define FRESH_THREAD_LOCAL \
    _Thread_local __attribute__((tls_model("initial-exec"), visibility("default")))
/* On the definition: keeps link-time optimisation from dropping what only assembly names. */
#define NAMED_IN_ASSEMBLY __attribute__((used))

#if defined(__x86_64__)
#define READ_FRESH(out, name)                                                   \
    __asm__ volatile("movq " #name "@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0" \
                     : "=r"(out)                                                \
                     :                                                          \
                     : "memory")
#else
#define READ_FRESH(out, name)                                                                      \
    __asm__ volatile("adrp %0, :gottprel:" #name "\n\tldr %0, [%0, #:gottprel_lo12:" #name "]\n\t" \
                     "mrs x16, tpidr_el0\n\tldr %0, [x16, %0]"                                     \
                     : "=r"(out)                                                                   \
                     :                                                                             \
                     : "x16", "memory")
#endif

/*
 * The first word of the thread's dynamic thread vector, which the ELF TLS ABI defines. It has grown
 * by the time the thread uses the thread-locals of a library that was loaded since it started.
 */
static inline uintptr_t tls_generation(void)
{
    uintptr_t generation;
#if defined(__x86_64__)
    __asm__ volatile("movq %%fs:8, %0\n\tmovq (%0), %0" : "=r"(generation));
#else
    __asm__ volatile("mrs %0, tpidr_el0\n\tldr %0, [%0]\n\tldr %0, [%0]" : "=r"(generation));
#endif
    return generation;
}

#endif
