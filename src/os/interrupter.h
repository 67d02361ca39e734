/*
 * A timer that interrupts the calling thread's system calls with a signal, for a call that has no
 * way to say "do not wait". The signal is SIGURG, or a real-time one if the program uses that, and
 * its handler does nothing. Nothing may switch between the two calls.
 */
#ifndef TWILL_OS_INTERRUPTER_H
#define TWILL_OS_INTERRUPTER_H

#include <stdbool.h>
#include <stdint.h>

struct interrupter {
    int timer; /* the kernel's id */
    int signal;
    bool was_blocked;
};

/* It first fires after `delay` ns, and then repeats; with 0, never. Returns 0 or -ENOMEM. */
int interrupter_start(struct interrupter *interrupter, int64_t delay);
/* Gives it a new delay, from any thread. */
void interrupter_set(const struct interrupter *interrupter, int64_t delay);
/* No signal of its is pending afterwards. */
void interrupter_stop(const struct interrupter *interrupter);

#endif
