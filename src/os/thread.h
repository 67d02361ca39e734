/* twill's own threads. */
#ifndef TWILL_OS_THREAD_H
#define TWILL_OS_THREAD_H

#include <errno.h>
#include <pthread.h>

#include "base/check.h"

/* For a pthread mutex. It cannot tell which thread holds it. */
#define ASSERT_MUTEX_LOCKED(mutex) DEBUG_ASSERT(pthread_mutex_trylock(mutex) == EBUSY)

/*
 * Starts a thread that blocks every asynchronous signal, as suits one that runs none of the
 * program's code. Returns 0 or -EAGAIN.
 */
int thread_start(pthread_t *out, void *(*run)(void *), void *arg);

/* It blocks the calling thread, and never switches. */
void thread_join(pthread_t thread);

/*
 * A thread that runs the program's code, and so may start child processes. PR_SET_PDEATHSIG fires
 * when a child's parent thread ends, so once `run` has returned this one waits for its children.
 */
struct host_thread;

/* As thread_start, so `run` has to set the mask. Returns 0, -EAGAIN or -ENOMEM. */
int host_thread_start(struct host_thread **out, void (*run)(void *), void *arg);
/* The same, with a size for its stack; 0 is the system's default. */
int host_thread_start_sized(struct host_thread **out, void (*run)(void *), void *arg,
                            size_t stack_size);
/* Waits until `run` has returned, and until the thread is gone unless it has children. */
void host_thread_join(struct host_thread *thread);
/* For joining any number with no memory. A chain starts as NULL; this returns the longer one. */
struct host_thread *host_thread_chain(struct host_thread *thread, struct host_thread *chain);
void host_thread_join_chain(struct host_thread *chain);
/* Called by the thread itself, if nobody is going to join it. */
void host_thread_detach(struct host_thread *self);

/* Names the calling thread "ROLE-INDEX", for top and debuggers. */
void thread_set_name(const char *role, unsigned index);

#endif
