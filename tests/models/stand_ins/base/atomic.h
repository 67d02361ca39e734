/*
 * Comes first on the include path, and in every checked file. The real atomics reach the checker
 * through the compiler (see checker/hooks.c). This adds what would not: the fences, which are
 * assembly, and a few calls into the C library.
 */
#ifndef TWILL_TESTS_MODEL_ATOMIC_H
#define TWILL_TESTS_MODEL_ATOMIC_H

#include_next "base/atomic.h"

#include "../system.h"

#undef fence_seq_cst
#undef fence_after_rmw
#define fence_seq_cst() model_fence(false)
#define fence_after_rmw() model_fence(true)
#define cpu_pause_times(count) ((void)(count))

#define free model_free
#define memcpy model_memcpy
#define memset model_memset
#define syscall model_syscall
#define close model_close
#define sched_yield model_sched_yield
#define pthread_join model_thread_join
#define pthread_detach model_thread_detach
#define pthread_mutex_lock model_mutex_lock
#define pthread_mutex_unlock model_mutex_unlock
#define pthread_cond_wait model_cond_wait
#define pthread_cond_broadcast model_cond_broadcast

#endif
