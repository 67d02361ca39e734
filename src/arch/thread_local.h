/*
 * Thread-local pointers that are safe to read on both sides of a switch. Compilers keep a
 * thread-local's address across calls, and a fiber may come back on another thread.
 */
#ifndef TWILL_ARCH_THREAD_LOCAL_H
#define TWILL_ARCH_THREAD_LOCAL_H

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

#endif
