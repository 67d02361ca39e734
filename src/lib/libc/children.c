/* Waiting for child processes. Only the end of one particular child has an event. */
#include <sys/resource.h>
#include <sys/wait.h>

#include "call.h"

struct reaping {
    struct call call;
    struct system_call *wait;
};

static ssize_t attempt_reaping(struct call *call, int pidfd, bool may_block)
{
    (void)pidfd;
    struct system_call now = *((struct reaping *)call)->wait;
    now.words[2] |= may_block ? 0 : WNOHANG;
    const ssize_t pid = make_system_call(&now, 0);
    return pid == 0 ? -EAGAIN : pid;
}

/* With __WNOTHREAD the answer depends on which thread asks. */
static bool may_wait(int options)
{
    return is_on_fiber() && !(options & (WNOHANG | __WNOTHREAD));
}

static pid_t reap(pid_t pid, int *status, int options, struct rusage *usage)
{
    if (!may_wait(options))
        return REAL(wait4)(pid, status, options, usage);
    struct reaping reaping = {{.attempt = attempt_reaping},
                              SYSTEM_CALL(SYS_wait4, pid, status, options, usage)};
    ssize_t result = attempt_reaping(&reaping.call, -1, false);
    if (result != -EAGAIN)
        return (pid_t)with_errno(result);
    reaping.call.fd = pid > 0 && options == 0 ? (int)RAW(SYS_pidfd_open, pid) : -1;
    if (reaping.call.fd < 0)
        return (pid_t)with_errno(offload(JOB_THAT_STOPS, make_system_call, reaping.wait));
    result = call_run_until(&reaping.call, TWILL_FOREVER);
    (void)RAW(SYS_close, reaping.call.fd);
    return (pid_t)with_errno(result);
}

INTERPOSED pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    return reap(pid, status, options, usage);
}

INTERPOSED pid_t wait3(int *status, int options, struct rusage *usage)
{
    return reap(-1, status, options, usage);
}

INTERPOSED pid_t waitpid(pid_t pid, int *status, int options)
{
    return reap(pid, status, options, NULL);
}

INTERPOSED pid_t wait(int *status)
{
    return reap(-1, status, 0, NULL);
}

INTERPOSED int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    if (!may_wait(options))
        return REAL(waitid)(type, id, info, options);
    return (int)with_errno(offload(JOB_THAT_STOPS, make_system_call,
                                   SYSTEM_CALL(SYS_waitid, type, id, info, options)));
}
