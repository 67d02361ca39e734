/*
 * Signals. A descriptor's events say when to look, and a call that cannot wait takes them.
 *
 * A runtime keeps one such descriptor, for every signal that its fibers have waited for, so that a
 * server which has run out of descriptors can still be told to stop.
 */
#ifndef TWILL_IO_SIGNAL_H
#define TWILL_IO_SIGNAL_H

#include <signal.h>

#include "io/reactor/epoll/watch.h"

/* Returns a pending signal, -EAGAIN, or -EINVAL unless the program blocks the set. */
int signal_take(const sigset_t *set);
bool signal_is_pending(const sigset_t *set);

/* As watch_borrowed and watch_end. The watch has an event whenever one of the signals comes. */
int signal_watch(struct watch *watch, const sigset_t *set);
void signal_watch_end(struct watch *watch);

#endif
