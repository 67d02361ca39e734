/* Signals. A descriptor says when to look, and a call that cannot wait takes them. */
#ifndef TWILL_IO_SIGNAL_H
#define TWILL_IO_SIGNAL_H

#include <signal.h>

/* Returns a pending signal, -EAGAIN, or -EINVAL unless the program blocks the set. */
int signal_take(const sigset_t *set);

/* Returns a descriptor that is readable while one of them is pending, or an error. */
int signal_open(const sigset_t *set);

#endif
