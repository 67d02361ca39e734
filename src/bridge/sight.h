/*
 * While a call such as usleep or pthread_cond_wait is under way, ThreadSanitizer still checks the
 * caller's plain accesses, but is blind to its atomics and locks. It would find races all over a
 * twill that is built with it, so such a twill waits under a context of the tool's that is fresh.
 * In any other build these do nothing.
 */
#ifndef TWILL_BRIDGE_SIGHT_H
#define TWILL_BRIDGE_SIGHT_H

/* One function must call both, and pass the second what the first gave. */
void *sight_begin(void);
void sight_end(void *outer);

#endif
