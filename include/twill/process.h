/* Waiting for signals and for child processes. */
#ifndef TWILL_PROCESS_H
#define TWILL_PROCESS_H

#include <signal.h>
#include <sys/select.h> /* has sigset_t even in strict C11 */

#include <twill/base.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/**
 * Waits for one of a set of signals sent to the process, and returns its number. The program blocks
 * the set before it starts any thread or runtime. If the caller or any runtime's threads could take
 * one of the signals, the result is -EINVAL.
 */
TWILL_API int twill_signal_wait(const sigset_t *set, twill_time deadline);

/**
 * Waits for one child to end, reaps it, and stores its status as waitpid(2) does, unless `status`
 * is NULL. It needs no SIGCHLD. After a failure the child is still there to be waited for.
 *
 * Returns 0, -ECHILD, -EINVAL, -ETIMEDOUT, -ECANCELED or -EINTR.
 */
TWILL_API int twill_child_wait(pid_t pid, int *status, twill_time deadline);

TWILL_END_DECLS

#endif
