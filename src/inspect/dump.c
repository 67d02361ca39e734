/* Dumps run on threads of their own: libdw needs a large stack, and a write may raise SIGPIPE. */
#include "inspect/dump.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>

#include <twill/debug.h>

#include "inspect/report.h"
#include "os/clock.h"
#include "os/signals.h"
#include "os/thread.h"

struct dump {
    const struct registry_entry *runtime;
    const struct registers *caller;
    int fd;
    int error;
};

static struct {
    ATOMIC(bool) is_installed;
    int signal_number;
    int fd;
    sem_t raised;
    struct sigaction earlier_action;
} on_demand;

/* A worker that an observer controls has a clock of its own, which this thread does not share. */
static twill_time time_in(const struct scheduler *scheduler)
{
    const struct worker *const first = scheduler->workers[0];
    const twill_time own_time = first->controlled ? worker_clock(first) : 0;
    return own_time ? own_time : clock_now();
}

/* Those that are awake or on duty. It takes no lock, as a dump needs nothing of the workers. */
static unsigned count_spares(const struct scheduler *scheduler)
{
    unsigned count = 0;
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++) {
        const struct worker *const worker = scheduler->workers[i];
        count += worker_duty(worker) > DUTY_DISMISSED ||
                 (worker_duty(worker) == DUTY_DISMISSED && load_relaxed(&worker->heartbeat) != 0);
    }
    return count;
}

static void add_runtime(struct text *text, const struct registry_entry *runtime,
                        const struct registers *caller)
{
    struct scheduler *const scheduler = runtime->scheduler;
    struct report report = {.text = *text, .caller = caller};
    if (report_begin(&report, scheduler, NULL)) {
        report.now = time_in(scheduler);
        text_printf(&report.text, "twill runtime %u%s: workers %u, ", runtime->number,
                    load_relaxed(&scheduler->paused) ? " (paused)" : "",
                    load_relaxed(&scheduler->worker_count));
        const unsigned spares = count_spares(scheduler);
        if (spares > 0)
            text_printf(&report.text, "spares %u, ", spares);
        report_add_counts(&report, scheduler);
        report_add_groups(&report);
    }
    report_end(&report);
    *text = report.text;
}

static void *dump_once(void *arg)
{
    struct dump *const dump = arg;
    struct text text = {0};
    add_runtime(&text, dump->runtime, dump->caller);
    dump->error = text_write(&text, dump->fd);
    text_free(&text);
    return NULL;
}

int dump_write(const struct registry_entry *runtime, int fd, const struct registers *caller)
{
    struct dump dump = {.runtime = runtime, .caller = caller, .fd = fd};
    pthread_t thread;
    const int error = thread_start(&thread, dump_once, &dump);
    if (error)
        return error;
    thread_join(thread);
    return dump.error;
}

static void add_if_started(const struct registry_entry *runtime, void *arg)
{
    struct text *const text = arg;
    if (scheduler_worker_slots(runtime->scheduler) == 0)
        return;
    if (text->length > 0)
        text_printf(text, "\n");
    add_runtime(text, runtime, NULL);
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
    signal_set_blocked(on_demand.signal_number, false);
    for (;;) {
        if (sem_wait(&on_demand.raised) != 0)
            continue;
        struct text text = {0};
        registry_for_each(add_if_started, &text);
        if (text.length == 0)
            text_printf(&text, "twill: no runtime is running\n");
        (void)text_write(&text, on_demand.fd);
        text_free(&text);
    }
    return unused;
}

/* Also for the child of a fork, which has no thread to write the dumps. */
static void uninstall(void)
{
    if (exchange(&on_demand.is_installed, false, RELAXED))
        sigaction(on_demand.signal_number, &on_demand.earlier_action, NULL);
}

static int install(int signal_number, int fd)
{
    if (fcntl(fd, F_GETFD) < 0)
        return -EBADF;
    if (exchange(&on_demand.is_installed, true, RELAXED))
        return -EBUSY;
    on_demand.signal_number = signal_number;
    on_demand.fd = fd;
    sem_init(&on_demand.raised, 0, 0);
    pthread_t thread;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_RESTART};
    sigemptyset(&action.sa_mask);
    int error = sigaction(signal_number, &action, &on_demand.earlier_action) == 0 ? 0 : -EINVAL;
    if (!error)
        error = -pthread_atfork(NULL, NULL, uninstall);
    if (!error)
        error = thread_start(&thread, dump_on_demand, NULL);
    if (error)
        uninstall();
    else
        pthread_detach(thread);
    return error;
}

int twill_dump_on_signal(int signal_number, int fd)
{
    /* A handler that returned from a fault would only meet it again. */
    if (signal_is_fault(signal_number))
        return -EINVAL;
    const int saved = errno;
    const int error = install(signal_number, fd);
    errno = saved;
    return error;
}
