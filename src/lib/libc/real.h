/* The definitions that this library hides: the C library's, or those of a library in between. */
#ifndef TWILL_LIBC_REAL_H
#define TWILL_LIBC_REAL_H

#include <stdatomic.h>
#include <stddef.h>

/* For a function that takes the C library's place. */
#define INTERPOSED __attribute__((visibility("default")))

/* For what ThreadSanitizer calls while it starts, before it can take any report of a call. */
#if __has_attribute(disable_sanitizer_instrumentation)
#define CALLED_EARLY __attribute__((disable_sanitizer_instrumentation))
#else
#define CALLED_EARLY __attribute__((no_sanitize("thread")))
#endif

/* A second name, as for a 64-bit twin, which is the same function on these processors. */
#define ALIAS(name, target) INTERPOSED __typeof__(name)(name) __attribute__((alias(#target)))

/* clang-format off */
#define REAL_FUNCTIONS(X) \
    X(read) X(readv) X(pread) X(preadv) X(preadv2) \
    X(write) X(writev) X(pwrite) X(pwritev) X(pwritev2) X(fsync) X(fdatasync) X(flock) \
    X(recvfrom) X(recvmsg) X(recvmmsg) X(sendto) X(sendmsg) X(sendmmsg) X(setsockopt) \
    X(sendfile) X(splice) X(tee) X(vmsplice) \
    X(accept4) X(connect) X(shutdown) X(close) X(dup2) X(dup3) X(fclose) \
    X(poll) X(ppoll) X(select) X(pselect) X(epoll_pwait) \
    X(sleep) X(usleep) X(nanosleep) X(clock_nanosleep) \
    X(wait4) X(waitid) X(getaddrinfo) \
    X(sigaction) X(signal) X(sysv_signal) X(sigprocmask) X(pthread_sigmask) \
    X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_clocklock) \
    X(pthread_mutex_unlock) \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_clockrdlock) \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_trywrlock) X(pthread_rwlock_clockwrlock) \
    X(pthread_rwlock_unlock) \
    X(pthread_cond_wait) X(pthread_cond_clockwait) X(pthread_cond_signal) \
    X(pthread_cond_broadcast) X(sem_wait) X(sem_clockwait) \
    X(syscall) X(pthread_barrier_wait) X(pthread_join) X(sched_yield)

#define REAL_INDEX(name) REAL_##name,
enum real_index { REAL_FUNCTIONS(REAL_INDEX) REAL_COUNT };
/* clang-format on */

typedef void (*any_function)(void);

extern _Atomic(any_function) real_functions[REAL_COUNT];

/* For calls that come before this library's constructor, as an allocator's do. */
any_function real_find(enum real_index index);

CALLED_EARLY static inline any_function real_get(enum real_index index)
{
    const any_function known = atomic_load_explicit(&real_functions[index], memory_order_relaxed);
    return __builtin_expect(known != NULL, 1) ? known : real_find(index);
}

/* As in REAL(read)(fd, buffer, size). */
#define REAL(name) ((__typeof__(&(name)))real_get(REAL_##name))

#endif
