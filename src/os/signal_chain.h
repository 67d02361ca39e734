/*
 * A handler of twill's in front of whatever the program had set up for a signal whose default is to
 * end the process. The earlier action behaves as it would alone, except that its handler runs on
 * the thread's alternate stack, if there is one, even without SA_ONSTACK.
 */
#ifndef TWILL_OS_SIGNAL_CHAIN_H
#define TWILL_OS_SIGNAL_CHAIN_H

#include <signal.h>

#include "base/atomic.h"

struct signal_chain {
    struct sigaction earlier;
    ATOMIC(bool) used; /* the earlier handler, if it has SA_RESETHAND, has had its one call */
};

/* Call it once for a chain, which must last as long as the process. */
void signal_chain_install(struct signal_chain *chain, int signal_number,
                          void (*handler)(int, siginfo_t *, void *));

/* Takes the earlier action. The handler must return straight afterwards. */
void signal_chain_pass_on(struct signal_chain *chain, int signal_number, siginfo_t *info,
                          void *context);

#endif
