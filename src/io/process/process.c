/* Waiting for children. A pidfd says when to look, and a call that cannot wait reaps them. */
#include "io/process/process.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fiber/tools.h"
#include "io/await.h"
#include "io/environment.h"
#include "io/poll.h"
#include "os/system.h"

/* Linux 5.4 has this P_PIDFD, and glibc names it only from 2.36. */
enum { BY_PIDFD = 3 };

static int open_pidfd(pid_t pid)
{
    /* Valgrind 3.19 does not know this call, and prints a warning. */
    return tools_include_valgrind() ? -ENOSYS : (int)SYSTEM(syscall(SYS_pidfd_open, pid, 0));
}

void process_init(struct twill_process *process, pid_t pid, bool leads_group)
{
    const int pidfd = open_pidfd(pid);
    *process = (struct twill_process){.pid = pid,
                                      .pidfd = pidfd,
                                      .leads_group = leads_group,
                                      .outcome = pidfd == -ESRCH ? -ECHILD : -EAGAIN};
}

static void close_pidfd(const struct twill_process *process)
{
    if (process->pidfd >= 0)
        (void)SYSTEM_ONCE(close(process->pidfd));
}

/* Returns a status, -EAGAIN or -ECHILD. */
static int reap_now(const struct twill_process *process)
{
    /* If something else has reaped it, another child may have its id by now. */
    const int flags = WEXITED | WNOHANG | WNOWAIT;
    if (process->pidfd >= 0 &&
        SYSTEM(waitid((idtype_t)BY_PIDFD, (id_t)process->pidfd, &(siginfo_t){0}, flags)) == -ECHILD)
        return -ECHILD;
    int status = 0;
    const ssize_t reaped = SYSTEM(waitpid(process->pid, &status, WNOHANG));
    return reaped > 0 ? status : reaped == 0 ? -EAGAIN : (int)reaped;
}

static int reap(struct twill_process *process)
{
    spin_lock(&process->lock);
    if (process->outcome == -EAGAIN)
        process->outcome = reap_now(process);
    const int outcome = process->outcome;
    spin_unlock(&process->lock);
    return outcome;
}

static int await_end(const struct twill_process *process, twill_time deadline)
{
    struct pollfd end = {.fd = process->pidfd, .events = POLLIN};
    const int ready =
        poll_until(&end, 1, WAIT_CHILD, (const void *)(uintptr_t)process->pid, deadline);
    return MIN(ready, 0);
}

/* Returns a status or an error. */
static int await_and_reap(struct twill_process *process, twill_time deadline)
{
    int outcome;
    for (unsigned sleeps = 0, looks = 0; (outcome = reap(process)) == -EAGAIN; looks++) {
        int error = looks == 0 && process->pidfd >= 0 ? await_end(process, deadline) : -ENOTSUP;
        /* For want of a pidfd or a way to watch it, or until a debugger has let the child go. */
        if (error && error != -ETIMEDOUT && error != -ECANCELED && error != -EINTR)
            error = io_back_off(NULL, &sleeps, deadline);
        if (error)
            return error;
    }
    return outcome;
}

static int give_status(int outcome, int *status)
{
    if (outcome >= 0 && status)
        *status = outcome;
    return MIN(outcome, 0);
}

int twill_child_wait(pid_t pid, int *status, twill_time deadline)
{
    const int error = pid > 0 ? io_enter_kernel(deadline) : -EINVAL;
    if (error)
        return error;
    struct twill_process process;
    process_init(&process, pid, false);
    const int outcome = await_and_reap(&process, deadline);
    close_pidfd(&process);
    return give_status(outcome, status);
}

static int send_signal(struct twill_process *process, int number)
{
    ssize_t error = -ESRCH;
    spin_lock(&process->lock);
    if (process->outcome == -EAGAIN && process->pidfd < 0)
        error = SYSTEM(kill(process->pid, process->leads_group ? 0 : number));
    else if (process->outcome == -EAGAIN)
        error = SYSTEM(syscall(SYS_pidfd_send_signal, process->pidfd,
                               process->leads_group ? 0 : number, NULL, 0));
    /* That has shown the leader to be there, and so the group's id to be its own. */
    if (!error && process->leads_group) {
        const bool has_left = SYSTEM(getpgid(process->pid)) != process->pid;
        error = SYSTEM(kill(-process->pid, number));
        if (has_left)
            error = SYSTEM(kill(process->pid, number));
    }
    spin_unlock(&process->lock);
    return (int)error;
}

int process_end(struct twill_process *process)
{
    (void)send_signal(process, SIGKILL);
    twill_shield();
    const int outcome = await_and_reap(process, TWILL_FOREVER);
    twill_unshield();
    return outcome;
}

int twill_process_wait(twill_process *process, int *status, twill_time deadline)
{
    if (!process)
        return -EINVAL;
    int outcome = io_enter_kernel(deadline);
    if (!outcome)
        outcome = await_and_reap(process, deadline);
    if (outcome == -ECANCELED)
        (void)process_end(process);
    return give_status(outcome, status);
}

int twill_process_kill(twill_process *process, int number)
{
    return process ? send_signal(process, number) : -EINVAL;
}

pid_t twill_process_id(const twill_process *process)
{
    return process ? process->pid : -EINVAL;
}

void twill_process_free(twill_process *process)
{
    if (!process)
        return;
    (void)process_end(process);
    close_pidfd(process);
    free(process);
}
