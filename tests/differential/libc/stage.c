#include "stage.h"

#include <signal.h>
#include <stdarg.h>

#include "lib/libc/asleep.h"
#include "support/fibers.h"

enum { UNTOUCHED = EDOM, TRACE_SIZE = 32768 };

struct trace {
    char text[TRACE_SIZE];
    size_t length;
};

static struct trace *trace;
static twill_runtime *runtime; /* NULL for the reference */

static struct {
    ssize_t (*fn)(void *arg);
    void *arg;
    bool blocks_sigpipe;
    struct test_thread thread;
    twill_fiber *fiber;
    atomic_bool has_returned;
    ssize_t result;
    int error;
    bool got_sigpipe;
} call;

static _Thread_local volatile sig_atomic_t is_in_call;
static _Thread_local volatile sig_atomic_t has_own_sigpipe;

static void take_sigpipe(int number)
{
    (void)number;
    if (!is_in_call)
        FAIL("SIGPIPE came to another thread than the caller's");
    has_own_sigpipe = true;
}

struct timeval timeout_of(enum patience patience)
{
    static const struct timeval timeouts[] = {
        [PATIENCE_LONG] = {600, 0}, [PATIENCE_SHORT] = {0, 1000}};
    return timeouts[patience];
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t room = sizeof trace->text - trace->length;
    const int length = vsnprintf(trace->text + trace->length, room, format, arguments);
    va_end(arguments);
    CHECK(length >= 0 && (size_t)length < room);
    trace->length += (size_t)length;
}

static int make_call(void *unused)
{
    (void)unused;
    sigset_t sigpipe;
    CHECK_OK(sigemptyset(&sigpipe));
    CHECK_OK(sigaddset(&sigpipe, SIGPIPE));
    if (call.blocks_sigpipe)
        CHECK_OK(pthread_sigmask(SIG_BLOCK, &sigpipe, NULL));
    is_in_call = true;
    has_own_sigpipe = false;
    errno = UNTOUCHED;
    call.result = call.fn(call.arg);
    /* The C library may change errno when it succeeds, and twill must not. */
    call.error = call.result < 0 || runtime ? errno : UNTOUCHED;
    CHECK(!call.blocks_sigpipe || !has_own_sigpipe);
    call.got_sigpipe = has_own_sigpipe;
    if (call.blocks_sigpipe) {
        call.got_sigpipe = sigtimedwait(&sigpipe, NULL, &(struct timespec){0}) == SIGPIPE;
        CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL));
    }
    is_in_call = false;
    atomic_store(&call.has_returned, true);
    return 0;
}

void call_begin(ssize_t (*fn)(void *arg), void *arg, bool blocks_sigpipe)
{
    call.fn = fn;
    call.arg = arg;
    call.blocks_sigpipe = blocks_sigpipe;
    if (runtime)
        call.fiber = must_spawn_on(runtime, make_call, NULL);
    else
        must_start_thread(&call.thread, make_call, NULL);
}

bool call_has_returned(void)
{
    return atomic_load(&call.has_returned);
}

bool call_is_waiting(void)
{
    do {
        (void)usleep(20);
    } while (!call_has_returned() && !others_are_asleep());
    return !call_has_returned();
}

ssize_t call_end(void)
{
    CHECK_OK(runtime ? must_join(call.fiber) : must_join_thread(&call.thread));
    atomic_store(&call.has_returned, false);
    note(" errno=%d%s", call.error == UNTOUCHED ? 0 : call.error,
         call.got_sigpipe ? " SIGPIPE" : "");
    return call.result;
}

void stage_compare(void (*plan)(struct test_rng *rng, unsigned variant), unsigned variant,
                   size_t plans)
{
    static struct trace traces[2];
    CHECK_OK(sigaction(SIGPIPE, &(struct sigaction){.sa_handler = take_sigpipe}, NULL));
    /* A spare would hide a call that holds its worker, and its monitor is seldom asleep. */
    twill_runtime *one_worker = NULL;
    CHECK_OK(twill_runtime_new(&one_worker,
                               TWILL_OPTIONS(.workers = 1, .max_spare_workers = TWILL_NO_SPARES)));
    for (size_t number = 0; number < test_scaled(plans); number++) {
        for (size_t side = 0; side < COUNT_OF(traces); side++) {
            static char detail[64];
            (void)snprintf(detail, sizeof detail, "plan %zu on a %s", number,
                           side ? "fiber" : "thread");
            test_set_detail(detail);
            runtime = side ? one_worker : NULL;
            trace = &traces[side];
            trace->length = 0;
            struct test_rng rng = test_rng_new((uint64_t)variant << 32 | number);
            plan(&rng, variant);
        }
        if (strcmp(traces[0].text, traces[1].text) != 0) {
            (void)fprintf(stderr, "On a thread:%s\nOn a fiber:%s\n", traces[0].text,
                          traces[1].text);
            FAIL("the two differ");
        }
    }
    CHECK_OK(twill_runtime_free(one_worker));
}
