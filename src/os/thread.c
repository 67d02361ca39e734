#include "os/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/compiler.h"
#include "base/memory.h"

struct launch {
    void *(*run)(void *);
    void *arg;
    sigset_t program_mask;
};

/* Set on twill's own threads. */
static _Thread_local const sigset_t *program_mask;

static void *thread_main(void *block)
{
    const struct launch launch = *(struct launch *)block;
    free(block);
    program_mask = &launch.program_mask;
    void *const result = launch.run(launch.arg);
    program_mask = NULL;
    return result;
}

static void fill_with_asynchronous_signals(sigset_t *set)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigfillset(set);
    for (size_t i = 0; i < ARRAY_LENGTH(faults); i++)
        sigdelset(set, faults[i]);
}

NOINLINE int thread_start(pthread_t *out, void *(*run)(void *), void *arg)
{
    struct launch *const launch = memory_alloc(sizeof *launch);
    if (!launch)
        return -ENOMEM;
    const int saved = errno;
    /* The thread inherits the mask, so there is no moment at which it could take a signal. */
    sigset_t blocked;
    sigset_t before;
    fill_with_asynchronous_signals(&blocked);
    sigemptyset(&before);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    *launch = (struct launch){run, arg, program_mask ? *program_mask : before};
    const int error = pthread_create(out, NULL, thread_main, launch);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        free(launch);
    errno = saved;
    return error ? -EAGAIN : 0;
}

void thread_set_name(const char *role, unsigned index)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%s-%u", role, index);
    (void)pthread_setname_np(pthread_self(), name);
}

void thread_restore_signals_after_fork(void)
{
    if (program_mask)
        pthread_sigmask(SIG_SETMASK, program_mask, NULL);
    program_mask = NULL;
}
