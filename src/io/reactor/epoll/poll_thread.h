/*
 * Plain threads have no worker to poll for them, so a poll thread does while any of them waits for
 * a descriptor. That lets them block in the wait layer as fibers do, beside channels in a select.
 * Threads that differ in priority or CPUs have different poll threads.
 */
#ifndef TWILL_IO_REACTOR_EPOLL_POLL_THREAD_H
#define TWILL_IO_REACTOR_EPOLL_POLL_THREAD_H

#include "io/reactor/epoll/event_set.h"

/* On success *out is polled until the matching poll_thread_release. */
int poll_thread_acquire(struct event_set **out);
void poll_thread_release(struct event_set *set);

void poll_threads_reset_after_fork(void);

#endif
