#include "os/thread.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "os/parker.h"
#include "os/signals.h"
#include "os/system.h"

struct host_thread {
    void (*run)(void *);
    void *arg;
    pthread_t id;
    bool is_detached;
    bool has_children;
    struct parker has_returned;
    struct host_thread *next_in_chain;
};

/* `before` may be NULL. */
static void block_asynchronous_signals(sigset_t *before)
{
    sigset_t set;
    sigfillset(&set);
    for (int number = 1; number < NSIG; number++) {
        if (signal_is_fault(number))
            sigdelset(&set, number);
    }
    pthread_sigmask(SIG_BLOCK, &set, before);
}

static NOINLINE int start(pthread_t *out, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *arg)
{
    const int saved = errno;
    /* The thread inherits the mask, so there is no moment at which it could take a signal. */
    sigset_t before;
    sigemptyset(&before);
    block_asynchronous_signals(&before);
    const int error = pthread_create(out, attributes, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved;
    return error ? -EAGAIN : 0;
}

int thread_start(pthread_t *out, void *(*run)(void *), void *arg)
{
    return start(out, NULL, run, arg);
}

static int start_sized(pthread_t *out, void *(*run)(void *), void *arg, size_t stack_size)
{
    if (stack_size == 0)
        return start(out, NULL, run, arg);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    /* The C library keeps the thread's variables on its stack. */
    pthread_attr_setstacksize(&attributes, stack_size + (size_t)PTHREAD_STACK_MIN);
    const int error = start(out, &attributes, run, arg);
    pthread_attr_destroy(&attributes);
    return error;
}

void thread_join(pthread_t thread)
{
    own_call_begin();
    pthread_join(thread, NULL);
    own_call_end();
}

/* Looks at this thread's own children, and leaves their statuses for the program to collect. */
static bool await_child(idtype_t type, pid_t pid, siginfo_t *info, int events)
{
    return SYSTEM(waitid(type, (id_t)pid, info, events | WNOWAIT | __WNOTHREAD | __WALL)) == 0;
}

/* Without WEXITED, waitid overlooks zombies, and fails as soon as there is no living child. */
static bool has_living_children(void)
{
    siginfo_t info;
    return await_child(P_ALL, 0, &info, WCONTINUED | WNOHANG);
}

static void outlive_children(void)
{
    /* waitid also reports a traced child's stops. Only this thread could resume it, so give up. */
    for (siginfo_t info; await_child(P_ALL, 0, &info, WCONTINUED) && info.si_code != CLD_TRAPPED;)
        (void)await_child(P_PID, info.si_pid, &info, WEXITED);
}

static void *host_main(void *arg)
{
    struct host_thread *const self = arg;
    self->run(self->arg);
    /* It may outlive its runtime, and must not take a signal that the program waits for later. */
    block_asynchronous_signals(NULL);
    const bool has_children = has_living_children();
    if (self->is_detached) {
        free(self);
    } else {
        self->has_children = has_children;
        race_release(self);
        (void)parker_unpark(&self->has_returned);
    }
    if (has_children)
        outlive_children();
    return NULL;
}

int host_thread_start(struct host_thread **out, void (*run)(void *), void *arg)
{
    return host_thread_start_sized(out, run, arg, 0);
}

int host_thread_start_sized(struct host_thread **out, void (*run)(void *), void *arg,
                            size_t stack_size)
{
    struct host_thread *const thread = memory_alloc(sizeof *thread);
    if (!thread)
        return -ENOMEM;
    *thread = (struct host_thread){.run = run, .arg = arg};
    const int error = start_sized(&thread->id, host_main, thread, stack_size);
    if (error)
        free(thread);
    else
        *out = thread;
    return error;
}

void host_thread_join(struct host_thread *thread)
{
    (void)parker_park(&thread->has_returned, TWILL_FOREVER);
    race_acquire(thread);
    if (thread->has_children)
        pthread_detach(thread->id);
    else
        thread_join(thread->id);
    free(thread);
}

struct host_thread *host_thread_chain(struct host_thread *thread, struct host_thread *chain)
{
    thread->next_in_chain = chain;
    return thread;
}

void host_thread_join_chain(struct host_thread *chain)
{
    while (chain) {
        struct host_thread *const first = chain;
        chain = first->next_in_chain;
        host_thread_join(first);
    }
}

void host_thread_detach(struct host_thread *self)
{
    self->is_detached = true;
    pthread_detach(self->id);
}

void thread_set_name(const char *role, unsigned index)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%s-%u", role, index);
    (void)pthread_setname_np(pthread_self(), name);
}
