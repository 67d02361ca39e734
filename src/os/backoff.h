/* Waiting out another thread's few instructions, when that thread may be off its CPU. */
#ifndef TWILL_OS_BACKOFF_H
#define TWILL_OS_BACKOFF_H

struct backoff {
    unsigned step;
};

/* Spins at first, then yields the thread, then sleeps so that a lower priority can run too. */
void backoff_wait(struct backoff *backoff);

#endif
