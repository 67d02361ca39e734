/* Keeps SIGPIPE from a write that has no MSG_NOSIGNAL. Nothing may switch between the two calls. */
#ifndef TWILL_OS_SIGPIPE_H
#define TWILL_OS_SIGPIPE_H

#include <stdbool.h>

struct sigpipe_guard {
    bool was_blocked;
    bool was_pending; /* the program's own, which stays */
};

struct sigpipe_guard sigpipe_hold(void);
void sigpipe_release(struct sigpipe_guard guard, bool may_be_raised);

#endif
