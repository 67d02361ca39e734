/*
 * A thread that sleeps in a system call is read through /proc, since a signal would cut that call
 * short. One that computes is sent SIGSYS, which twill's threads leave unblocked, and copies its
 * own registers and stack.
 */
#include "debug/capture.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/race.h"
#include "debug/signals.h"
#include "os/backoff.h"
#include "os/clock.h"

#define PATIENCE TWILL_SEC

/* The id of the thread that is being asked, or one of these. */
enum { NO_REQUEST = 0, PREPARING = -1, ANSWERING = -2, ANSWERED = -3 };

static ATOMIC(pid_t) request;
static struct unwinder *requester;
static struct sigaction earlier_action;
static pthread_once_t installation = PTHREAD_ONCE_INIT;

static bool copy_stack(struct unwinder *unwinder)
{
    return stack_window_move(&unwinder->window, unwinder->registers.values[REGISTER_SP],
                             WINDOW_SIZE);
}

static void on_signal(int signal_number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_QUEUE || info->si_value.sival_ptr != (void *)&request) {
        signal_pass_on(&earlier_action, signal_number, info, context);
        return;
    }
    const int saved = errno;
    pid_t self = gettid();
    /* These pair with ask. */
    if (cas(&request, &self, ANSWERING, ACQUIRE)) {
        requester->registers = registers_of_signal(context);
        (void)copy_stack(requester);
        store_release(&request, ANSWERED);
    }
    errno = saved;
}

static void forget_request(void)
{
    store_relaxed(&request, NO_REQUEST);
}

static void install_handler(void)
{
    (void)signal_handle(SIGSYS, on_signal, &earlier_action);
    (void)pthread_atfork(NULL, NULL, forget_request);
}

static bool ask(struct unwinder *unwinder, pid_t thread)
{
    /* ThreadSanitizer takes SIGSYS for a fault, and can hang if one lands in its own code. */
    if (RACE_INSTRUMENTED || race_is_annotated())
        return false;
    pthread_once(&installation, install_handler);
    struct sigaction action;
    if (sigaction(SIGSYS, NULL, &action) != 0 || action.sa_sigaction != on_signal)
        return false;
    struct backoff backoff = {0};
    /* Pairs with the last store below: one thread asks at a time. */
    while (!cas(&request, &(pid_t){NO_REQUEST}, PREPARING, ACQUIRE))
        backoff_wait(&backoff);
    requester = unwinder;
    store_release(&request, thread);

    siginfo_t info = {.si_signo = SIGSYS, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = (void *)&request;
    const bool sent = syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, SIGSYS, &info) == 0;
    const twill_time deadline = sent ? clock_now() + PATIENCE : 0;
    bool answered;
    while (!(answered = load_acquire(&request) == ANSWERED)) {
        pid_t unanswered = thread;
        if (clock_now() >= deadline && cas(&request, &unanswered, PREPARING, RELAXED))
            break;
        backoff_wait(&backoff);
    }
    store_release(&request, NO_REQUEST);
    return answered;
}

/* The file reads "running", or else ends with the stack pointer and the program counter. */
static bool read_sleeper(struct registers *registers, pid_t thread)
{
    char line[256];
    (void)snprintf(line, sizeof line, "/proc/self/task/%d/syscall", thread);
    const int fd = open(line, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const ssize_t length = read(fd, line, sizeof line - 1);
    close(fd);
    line[MAX(length, 0)] = '\0';
    char *const pc = strrchr(line, ' ');
    const char *const sp = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;
    if (!sp)
        return false;
    *registers = (struct registers){.pc = strtoull(pc, NULL, 16)};
    registers->values[REGISTER_SP] = strtoull(sp, NULL, 16);
    return true;
}

/* The kernel builds a thread's CPU clock from its id. 0 if the worker has no thread. */
static pid_t thread_of(struct worker *worker)
{
    clockid_t clock;
    pthread_mutex_lock(&worker->scheduler->control);
    const bool has_thread =
        worker->life == WORKER_SERVING && pthread_getcpuclockid(worker->thread, &clock) == 0;
    pthread_mutex_unlock(&worker->scheduler->control);
    return has_thread ? (pid_t)(~(uint32_t)clock >> 3) : 0;
}

const struct backtrace *capture_backtrace(struct unwinder *unwinder, struct worker *worker,
                                          uintptr_t top, size_t size)
{
    const pid_t thread = unwinder->works && top ? thread_of(worker) : 0;
    if (thread == 0)
        return NULL;
    unwinder->window.limit = top - size;
    unwinder->window.top = top;
    if (read_sleeper(&unwinder->registers, thread) && copy_stack(unwinder))
        return unwind_stopped(unwinder, true);
    if (!ask(unwinder, thread) || unwinder->window.length == 0)
        return NULL;
    return unwind_stopped(unwinder, false);
}
