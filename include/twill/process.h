/* Child processes, and waiting for signals. In a simulation these calls give -ENOTSUP. */
#ifndef TWILL_PROCESS_H
#define TWILL_PROCESS_H

#include <signal.h>
#include <sys/select.h> /* has sigset_t even in strict C11 */

#include <twill/base.h>
#include <twill/io.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** A child process. Any fiber or thread may wait for it, or signal it. */
typedef struct twill_process twill_process;

/**
 * How to start a child. Write TWILL_PROCESS_OPTIONS(.directory = "/tmp").
 *
 * A standard stream is the program's own, unless it is given a handle or a pipe. The child gets a
 * copy of a handle's descriptor, which is put in blocking mode; the handle stays the caller's, and
 * works as before. Of a pipe, the caller gets the other end, to close with twill_close.
 */
typedef struct twill_process_options {
    size_t size;
    const char *const *environment; /* "NAME=value" strings, then NULL; default: the program's */
    const char *directory;          /* default: the program's */
    twill_io *input;                /* the child's standard input, */
    twill_io *output;               /* standard output */
    twill_io *errors;               /* and standard error */
    twill_io **input_pipe;          /* the same three as pipes; not for twill_process_run */
    twill_io **output_pipe;
    twill_io **errors_pipe;
    int64_t errors_to_output; /* not 0: standard error goes wherever standard output does */
    int64_t own_group;        /* not 0: it leads a process group, and a kill reaches all of that */
    const sigset_t *signal_mask; /* default: the program's, in which SIGTERM may be blocked */
    const void *input_data;      /* for twill_process_run: what the child reads */
    size_t input_size;
    size_t output_limit; /* for twill_process_run: bytes of each stream; default 16 MiB */
} twill_process_options;
#define TWILL_PROCESS_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_process_options, __VA_ARGS__)

/**
 * Starts the program argv[0] with the arguments argv, which end in NULL. No shell reads them. A
 * name with no slash is looked for in the calling program's PATH, and a relative path starts from
 * the child's directory. The child gets the program's CPUs, and no descriptor but its three
 * streams.
 *
 * Returns 0, -ENOENT if there is no such program, -EACCES or -ENOEXEC if it cannot be run, -ENOTDIR
 * if there is no such directory, -ENOTSUP for a handle such as TLS that is more than a descriptor,
 * -EINVAL for options that conflict, or an error of execve(2) or of a wait. On a fiber it always
 * has to wait. After a failure there is no child and no pipe.
 */
TWILL_API int twill_process_start(twill_process **out, const char *const argv[],
                                  const twill_process_options *options, twill_time deadline);

/**
 * Waits for the child to end, reaps it, and stores its status as waitpid(2) does, unless `status`
 * is NULL. It may be called again. Cancelling the caller kills the child, with SIGKILL, and reaps
 * it. A timeout or an interrupt leaves it running.
 *
 * Returns 0, -ETIMEDOUT, -ECANCELED, -EINTR, or -ECHILD if something else has reaped it, as the
 * kernel does where SIGCHLD is ignored.
 */
TWILL_API int twill_process_wait(twill_process *process, int *status, twill_time deadline);

/**
 * Sends the child a signal. It never reaches a later process that has the same id.
 *
 * Returns 0, -ESRCH once the child has been reaped, -EINVAL or -EPERM.
 */
TWILL_API int twill_process_kill(twill_process *process, int number);

/** Returns the child's process id. */
TWILL_API pid_t twill_process_id(const twill_process *process);

/**
 * Kills the child if it has not been reaped, reaps it, and frees the handle. Guards a lifetime.
 * NULL is ignored.
 */
TWILL_API void twill_process_free(twill_process *process);

/** What a child has left. Each stream's bytes are followed by a 0, and may contain some too. */
typedef struct twill_process_result {
    int status; /* as waitpid(2) gives it, or -1 if there is none */
    char *output;
    size_t output_size;
    char *errors;
    size_t errors_size;
} twill_process_result;

/**
 * Starts a child as twill_process_start does, and gives it `input_data` and then the end of its
 * input. Meanwhile it collects standard output and standard error, until both have ended and the
 * child has. A stream that is given a handle is left to that. On any failure the child is killed
 * and reaped.
 *
 * Whatever it returns, free() `output` and `errors`. They have what was collected, and are NULL
 * only after a failure.
 *
 * Returns 0 whatever the child's status, -EMSGSIZE as soon as a stream passes `output_limit`, or an
 * error of twill_process_start or twill_process_wait.
 */
TWILL_API int twill_process_run(twill_process_result *result, const char *const argv[],
                                const twill_process_options *options, twill_time deadline);

/**
 * Waits for a child that was started by other means to end, reaps it, and stores its status as
 * waitpid(2) does, unless `status` is NULL. It needs no SIGCHLD. After a failure the child is still
 * there to be waited for.
 *
 * Returns 0, -ECHILD, -EINVAL, -ETIMEDOUT, -ECANCELED or -EINTR.
 */
TWILL_API int twill_child_wait(pid_t pid, int *status, twill_time deadline);

/**
 * Waits for one of a set of signals sent to the process, and returns its number. The program blocks
 * the set before it starts any thread or runtime. If the caller or any runtime's threads could take
 * one of the signals, the result is -EINVAL.
 *
 * A runtime takes one descriptor for this at its first such wait, and keeps it. Only that wait, and
 * those of threads, can fail with -EMFILE.
 */
TWILL_API int twill_signal_wait(const sigset_t *set, twill_time deadline);

TWILL_END_DECLS

#endif
