/* The checker's versions of calls into the C library. The originals are declared first. */
#ifndef TWILL_TESTS_MODEL_SYSTEM_H
#define TWILL_TESTS_MODEL_SYSTEM_H

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void model_fence(bool relies_on_rmw);
void model_free(void *start);
void *model_memcpy(void *to, const void *from, size_t size);
void *model_memset(void *to, int byte, size_t size);
/* Only the futex, and the calls that kernel.c knows. */
long model_syscall(long number, ...);
int model_close(int fd);
int model_sched_yield(void);
int model_thread_join(pthread_t thread, void **result);
int model_thread_detach(pthread_t thread);
int model_mutex_lock(pthread_mutex_t *mutex);
int model_mutex_unlock(pthread_mutex_t *mutex);
int model_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex);
int model_cond_broadcast(pthread_cond_t *cond);

#endif
