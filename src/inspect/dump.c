/* Dumps are made on threads of their own: libdw needs a large stack, and a write may fail loudly.
 */
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>

#include <twill/debug.h>

#include "inspect/listing.h"
#include "inspect/monitor.h"
#include "os/clock.h"
#include "os/thread.h"

struct dump {
    struct monitor *monitor;
    twill_time virtual_now; /* 0 in a real runtime */
    int fd;
    int error;
    struct registers caller;
};

static struct {
    ATOMIC(bool) chosen;
    int signal_number;
    int fd;
    sem_t raised;
    struct sigaction earlier_action;
} on_demand;

static void add_runtime(struct text *text, const struct monitor *monitor, twill_time virtual_now,
                        const struct registers *caller)
{
    struct scheduler *const scheduler = &monitor->runtime->scheduler;
    struct listing listing = {.text = *text, .caller = caller};
    if (listing_begin(&listing, scheduler, NULL)) {
        listing.now = virtual_now ? virtual_now : clock_now();
        size_t counts[FIBER_STATES] = {0};
        for (size_t i = 0; i < listing.snapshots.count; i++)
            counts[listing.snapshots.items[i].state]++;
        text_printf(&listing.text,
                    "twill runtime %u%s: workers %u, fibers %zu (running %zu, waiting %zu, ready "
                    "%zu), queued posts %zu\n",
                    monitor->number, load_relaxed(&scheduler->paused) ? " (paused)" : "",
                    load_relaxed(&scheduler->worker_count), listing.snapshots.count,
                    counts[FIBER_RUNNING], counts[FIBER_WAITING],
                    counts[FIBER_RUNNABLE] + counts[FIBER_NEW], posts_waiting(scheduler));
        listing_add_groups(&listing);
    }
    listing_end(&listing);
    *text = listing.text;
}

static void *write_dump(void *arg)
{
    struct dump *const dump = arg;
    struct text text = {0};
    add_runtime(&text, dump->monitor, dump->virtual_now, &dump->caller);
    dump->error = text_write(&text, dump->fd);
    text_free(&text);
    return NULL;
}

int twill_dump(twill_runtime *rt, int fd)
{
    if (!rt)
        return -EINVAL;
    if (runtime_is_out_of_reach(rt))
        return -ENOTSUP;
    ucontext_t here = {0};
    (void)getcontext(&here);
    struct dump dump = {.monitor = rt->monitor,
                        .virtual_now = caller_is_simulated() ? clock_now() : 0,
                        .fd = fd,
                        .caller = registers_of_signal(&here)};
    pthread_t thread;
    const int error = thread_start(&thread, write_dump, &dump);
    if (error)
        return error;
    pthread_join(thread, NULL);
    return dump.error;
}

static void add_any_runtime(struct monitor *monitor, void *arg)
{
    struct text *const text = arg;
    struct scheduler *const scheduler = &monitor->runtime->scheduler;
    if (scheduler_worker_slots(scheduler) == 0)
        return;
    if (text->length > 0)
        text_printf(text, "\n");
    const struct worker *const first = scheduler->workers[0];
    add_runtime(text, monitor, first->controlled ? worker_clock(first) : 0, NULL);
}

static void on_signal(int signal_number)
{
    (void)signal_number;
    const int saved = errno;
    sem_post(&on_demand.raised);
    errno = saved;
}

static void *dump_on_demand(void *unused)
{
    (void)pthread_setname_np(pthread_self(), "twill-dump");
    /* So that the signal arrives even if every thread of the program blocks it. */
    sigset_t chosen;
    sigemptyset(&chosen);
    sigaddset(&chosen, on_demand.signal_number);
    pthread_sigmask(SIG_UNBLOCK, &chosen, NULL);
    for (;;) {
        if (sem_wait(&on_demand.raised) != 0)
            continue;
        struct text text = {0};
        monitor_for_each(add_any_runtime, &text);
        if (text.length == 0)
            text_printf(&text, "twill: no runtime is running\n");
        (void)text_write(&text, on_demand.fd);
        text_free(&text);
    }
    return unused;
}

/* The child of a fork has no such thread. */
static void withdraw_choice(void)
{
    if (exchange(&on_demand.chosen, false, RELAXED))
        sigaction(on_demand.signal_number, &on_demand.earlier_action, NULL);
}

static int choose_signal(int signal_number, int fd)
{
    if (fcntl(fd, F_GETFD) < 0)
        return -EBADF;
    if (exchange(&on_demand.chosen, true, RELAXED))
        return -EBUSY;
    on_demand.signal_number = signal_number;
    on_demand.fd = fd;
    sem_init(&on_demand.raised, 0, 0);
    pthread_t thread;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_RESTART};
    sigemptyset(&action.sa_mask);
    int error = sigaction(signal_number, &action, &on_demand.earlier_action) == 0 ? 0 : -EINVAL;
    if (!error)
        error = -pthread_atfork(NULL, NULL, withdraw_choice);
    if (!error)
        error = thread_start(&thread, dump_on_demand, NULL);
    if (error)
        withdraw_choice();
    else
        pthread_detach(thread);
    return error;
}

int twill_dump_on_signal(int signal_number, int fd)
{
    /* A handler that returned from one of these would only meet the fault again. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    for (size_t i = 0; i < ARRAY_LENGTH(faults); i++) {
        if (signal_number == faults[i])
            return -EINVAL;
    }
    const int saved = errno;
    const int error = choose_signal(signal_number, fd);
    errno = saved;
    return error;
}
