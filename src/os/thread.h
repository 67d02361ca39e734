/* twill's own threads. */
#ifndef TWILL_OS_THREAD_H
#define TWILL_OS_THREAD_H

#include <pthread.h>

/* Starts a thread that blocks every asynchronous signal. Returns 0, -EAGAIN or -ENOMEM. */
int thread_start(pthread_t *out, void *(*run)(void *), void *arg);

/* Names the calling thread "ROLE-INDEX", for top and debuggers. */
void thread_set_name(const char *role, unsigned index);

/* In the child of a fork from such a thread: puts back the mask that the program had chosen. */
void thread_restore_signals_after_fork(void);

#endif
