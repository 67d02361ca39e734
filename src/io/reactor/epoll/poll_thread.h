/*
 * Plain threads have no worker to poll for them, so a thread stands in while any of them waits
 * for a descriptor. That lets them block in the wait layer as fibers do, beside channels in a
 * select. Threads that differ in priority or CPUs have different stand-ins.
 */
#ifndef TWILL_IO_REACTOR_EPOLL_POLL_THREAD_H
#define TWILL_IO_REACTOR_EPOLL_POLL_THREAD_H

#include "io/reactor/epoll/event_set.h"

/* On success *out is polled until the matching stand_in_release. */
int stand_in_engage(struct event_set **out);
void stand_in_release(struct event_set *set);

void stand_in_reset_after_fork(void);

#endif
