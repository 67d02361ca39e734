/*
 * A thread that sleeps in a system call is read through /proc. One that computes gets SIGSYS, and
 * copies its own registers and stack.
 *
 * A signal sent with tgkill could find the thread entering a system call, and interrupt it. So it
 * comes from a timer on the thread's CPU clock. That stands still while the thread sleeps, and the
 * kernel fires it only when the thread is on its way back to user code.
 */
#include "inspect/capture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/race.h"
#include "inspect/stopped.h"
#include "os/backoff.h"
#include "os/clock.h"
#include "os/signal_chain.h"
#include "os/thread_state.h"

#define CAPTURE_TIMEOUT TWILL_SEC
enum { MAX_TRIES = 4 };

/* The id of the thread that is being asked, or one of these. */
enum { NO_REQUEST = 0, PREPARING = -1, ANSWERING = -2, ANSWERED = -3 };

struct target {
    const struct worker *worker; /* NULL for an own thread */
    const struct twill_fiber *fiber;
    struct thread_handle thread;
};

static ATOMIC(pid_t) request;
static struct unwinder *requester;
static struct signal_chain chain;
static pthread_once_t installation = PTHREAD_ONCE_INIT;

/* With the red zone: in an epilogue, the tables still point to registers that have been popped. */
static bool copy_stack(struct unwinder *unwinder)
{
    struct stack_window *const window = &unwinder->window;
    const uintptr_t sp = unwinder->registers.values[REGISTER_SP];
    const bool has_zone = sp >= window->limit + RED_ZONE && sp < window->top;
    return stack_window_move(window, has_zone ? sp - RED_ZONE : sp, WINDOW_SIZE);
}

static void on_signal(int signal_number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != (void *)&request) {
        signal_chain_pass_on(&chain, signal_number, info, context);
        return;
    }
    const int saved = errno;
    pid_t self = gettid();
    /* The acquire pairs with the store in capture_by_signal, and the release with await_answer. */
    if (cas(&request, &self, ANSWERING, ACQUIRE)) {
        requester->registers = registers_of_signal(context);
        (void)copy_stack(requester);
        store_release(&request, ANSWERED);
    }
    errno = saved;
}

static void reset_after_fork(void)
{
    store_relaxed(&request, NO_REQUEST);
}

static void install_handler(void)
{
    signal_chain_install(&chain, SIGSYS, on_signal);
    (void)pthread_atfork(NULL, NULL, reset_after_fork);
}

/*
 * The file reads "running", or else ends with the stack pointer and the program counter. Only root
 * may open it in a process that is not dumpable, as after setuid.
 */
static bool read_sleeper(struct registers *registers, struct thread_handle thread)
{
    char line[THREAD_FILE_SIZE];
    thread_read_file(thread, "syscall", line);
    char *const pc = strrchr(line, ' ');
    const char *const sp = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;
    if (!sp)
        return false;
    *registers = (struct registers){.pc = strtoull(pc, NULL, 16)};
    registers->values[REGISTER_SP] = strtoull(sp, NULL, 16);
    return true;
}

static bool can_signal(void)
{
    /* ThreadSanitizer takes SIGSYS for a fault, and can hang if one lands in its own code. */
    if (RACE_INSTRUMENTED || race_is_annotated())
        return false;
    pthread_once(&installation, install_handler);
    struct sigaction action;
    return sigaction(SIGSYS, NULL, &action) == 0 && action.sa_sigaction == on_signal;
}

/* Returns its id, or -1. The calls are direct, since glibc before 2.34 keeps them in librt. */
static int start_timer(const struct target *target)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGSYS};
    event.sigev_value.sival_ptr = (void *)&request;
    event._sigev_un._tid = target->thread.id;
    int timer = -1;
    if (syscall(SYS_timer_create, target->thread.cpu_clock, &event, &timer) != 0)
        return -1;
    const struct itimerspec at_next_tick = {.it_value.tv_nsec = 1};
    (void)syscall(SYS_timer_settime, timer, 0, &at_next_tick, NULL);
    return timer;
}

static bool await_answer(const struct target *target, twill_time deadline)
{
    struct backoff backoff = {0};
    /* Pairs with the release in on_signal: we see the registers and the stack that it copied. */
    while (load_acquire(&request) != ANSWERED) {
        const char state = thread_state(target->thread);
        const bool has_left =
            target->worker ? snapshot_running_fiber(target->worker) != target->fiber : !state;
        const bool gives_up = has_left || state == 'S' || clock_now() >= deadline;
        if (gives_up && cas(&request, &(pid_t){target->thread.id}, PREPARING, RELAXED))
            return false;
        backoff_wait(&backoff);
    }
    return true;
}

static bool capture_by_signal(struct unwinder *unwinder, const struct target *target,
                              twill_time deadline)
{
    struct backoff backoff = {0};
    /* Pairs with the last store below: one thread asks at a time. */
    while (!cas(&request, &(pid_t){NO_REQUEST}, PREPARING, ACQUIRE))
        backoff_wait(&backoff);
    requester = unwinder;
    /* Pairs with the CAS in on_signal: it sees the requester and its window. */
    store_release(&request, target->thread.id);
    const int timer = start_timer(target);
    const bool answered = await_answer(target, timer < 0 ? 0 : deadline);
    if (timer >= 0)
        (void)syscall(SYS_timer_delete, timer);
    store_release(&request, NO_REQUEST);
    return answered;
}

/* False if the worker has no thread. */
static bool find_thread(struct target *target, struct worker *worker)
{
    pthread_mutex_lock(&worker->scheduler->control);
    const bool has_thread = worker->thread.life == WORKER_SERVING;
    if (has_thread)
        target->thread = thread_handle_of(worker->thread.id);
    pthread_mutex_unlock(&worker->scheduler->control);
    return has_thread;
}

static const struct backtrace *capture(struct unwinder *unwinder, const struct target *target,
                                       const struct snapshot *snapshot)
{
    if (!unwinder->works || !snapshot->stack_top)
        return NULL;
    unwinder->window.limit = snapshot->stack_top - snapshot->stack_size;
    unwinder->window.top = snapshot->stack_top;
    if (unwinder->caller) {
        unwinder->registers = *unwinder->caller;
        if (copy_stack(unwinder))
            return stopped_backtrace(unwinder, false);
    }
    const twill_time deadline = MIN(clock_now() + CAPTURE_TIMEOUT, unwinder->waits_until);
    /* It may fall asleep while we ask, and wake before we read. */
    for (unsigned tries = 0; tries < MAX_TRIES; tries++) {
        if (read_sleeper(&unwinder->registers, target->thread) && copy_stack(unwinder))
            return stopped_backtrace(unwinder, true);
        if (clock_now() >= deadline)
            break;
        if (can_signal() && capture_by_signal(unwinder, target, deadline))
            return unwinder->window.length > 0 ? stopped_backtrace(unwinder, false) : NULL;
    }
    return NULL;
}

const struct backtrace *capture_backtrace(struct unwinder *unwinder, struct worker *worker,
                                          const struct snapshot *snapshot)
{
    struct target target = {.worker = worker, .fiber = snapshot->fiber};
    return find_thread(&target, worker) ? capture(unwinder, &target, snapshot) : NULL;
}

const struct backtrace *capture_own_thread(struct unwinder *unwinder,
                                           const struct snapshot *snapshot)
{
    unwinder->entry_pc = snapshot->agent.entry_pc;
    return capture(unwinder, &(struct target){.thread = snapshot->agent.handle}, snapshot);
}
