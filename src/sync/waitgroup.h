#ifndef TWILL_SYNC_WAITGROUP_H
#define TWILL_SYNC_WAITGROUP_H

#include <twill/locks.h>

/* twill_waitgroup_done, but it never switches, even in a simulation. */
void waitgroup_done(twill_waitgroup *wg);

#endif
