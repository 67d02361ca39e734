/* The model's threads: starting, switching, spinning and sleeping. */
#include <link.h>
#include <string.h>

#include "checker.h"

enum { MAX_STEPS = 200000, MAX_THREAD_LOCALS = 1024, ENGINE_STACK_SIZE = 60 * 1024 };

struct thread {
    struct model_thread checked;
    unsigned engine_index;
    void (*run)(void *);
    void *arg;
    const void *waits_at; /* NULL unless it is parked */
    bool goes_on_alone;   /* it is running, or its wait is timed */
    unsigned char locals[MAX_THREAD_LOCALS];
};

struct model_thread *checked_thread;

static struct thread threads[ENGINE_THREADS];
static unsigned thread_count;
static unsigned unfinished;
static unsigned steps;
static uint64_t random_state;
static uint64_t gap_mask;

/* All threads share the process's one set of thread-locals, so a switch swaps the contents. */
static struct {
    void *block;
    size_t size;
    unsigned char initial[MAX_THREAD_LOCALS];
    struct thread *owner;
} locals;

/* What spinners, and the body in RUN_THREADS, wait at. */
static const char any_change;
static const char last_finish;

static int find_locals(struct dl_phdr_info *program, size_t size, void *arg)
{
    (void)size;
    (void)arg;
    for (unsigned i = 0; i < program->dlpi_phnum; i++) {
        if (program->dlpi_phdr[i].p_type == PT_TLS)
            locals.size = program->dlpi_phdr[i].p_memsz;
    }
    locals.block = locals.size > 0 ? program->dlpi_tls_data : locals.initial;
    return 1;
}

static void become(struct thread *self)
{
    checked_thread = &self->checked;
    if (locals.owner == self)
        return;
    memcpy(locals.owner->locals, locals.block, locals.size);
    memcpy(locals.block, self->locals, locals.size);
    locals.owner = self;
}

static struct thread *running(void)
{
    return &threads[checked_thread->index];
}

static struct thread *new_thread(void)
{
    if (thread_count == ENGINE_THREADS)
        model_fail("too many threads");
    struct thread *const thread = &threads[thread_count];
    thread->checked = (struct model_thread){.index = thread_count++};
    thread->waits_at = NULL;
    thread->goes_on_alone = true;
    memcpy(thread->locals, locals.initial, locals.size);
    return thread;
}

void threads_begin_execution(uint64_t seed, unsigned gaps)
{
    if (!locals.block) {
        dl_iterate_phdr(find_locals, NULL);
        if (locals.size > MAX_THREAD_LOCALS)
            model_fail("too many thread-locals");
        memcpy(locals.initial, locals.block, locals.size);
    }
    memcpy(locals.block, locals.initial, locals.size);
    checked_thread = NULL;
    thread_count = unfinished = steps = 0;
    random_state = seed;
    gap_mask = (UINT64_C(1) << gaps) - 1;

    struct thread *const first = locals.owner = new_thread();
    const uintptr_t top = (uintptr_t)__builtin_frame_address(0);
    first->engine_index = engine_thread();
    first->checked.now.of[0] = 1;
    first->checked.stack = regions_new_stack(top - ENGINE_STACK_SIZE, top + 256);
}

/* A spin may be one that gives up after a time, so spinners go on when nobody else can. */
static bool others_go_on_without(struct thread *self)
{
    self->goes_on_alone = false;
    for (unsigned i = 0; i < thread_count; i++) {
        if (threads[i].goes_on_alone)
            return true;
    }
    return threads_wake_at(&any_change, ENGINE_THREADS) > 0;
}

static void thread_main(unsigned index)
{
    struct thread *const self = &threads[index];
    const uintptr_t top = (uintptr_t)__builtin_frame_address(0);
    self->engine_index = engine_thread();
    self->checked.stack = regions_new_stack(top - ENGINE_STACK_SIZE, top);
    become(self);
    self->run(self->arg);
    if (--unfinished == 0)
        threads_wake_at(&last_finish, 1);
    (void)others_go_on_without(self);
}

void threads_start(void (*run)(void *), void *arg)
{
    if (!checked_thread)
        become(&threads[0]);
    struct thread *const thread = new_thread();
    thread->run = run;
    thread->arg = arg;
    thread->checked.now = checked_thread->now;
    thread->checked.now.of[thread->checked.index] = 1;
    checked_thread->now.of[checked_thread->index]++;
    unfinished++;
    engine_spawn(thread_main, thread->checked.index);
}

static void call_body(void *body)
{
    (*(void (*const *)(void))body)();
}

void model_run_threads(void (*const *bodies)(void))
{
    for (; *bodies; bodies++)
        threads_start(call_body, (void *)(uintptr_t)bodies);
    (void)threads_wait_at(&last_finish, false);
    checked_thread = NULL;
}

/* Switching at every step would all but never leave a thread stalled while another gets far. */
static bool is_gap(void)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (random_state >> 40) & gap_mask;
}

void threads_offer_switch(void)
{
    if (++steps > MAX_STEPS)
        model_fail("livelock: the execution does not end");
    if (is_gap())
        return;
    struct thread *const self = running();
    engine_offer_switch();
    become(self);
}

bool threads_wait_at(const void *address, bool timed)
{
    if (!checked_thread) {
        if (!timed)
            model_fail("deadlock: the only thread waits");
        return false;
    }
    struct thread *const self = running();
    bool woken = false;
    if (timed || others_go_on_without(self) || address != &any_change) {
        self->waits_at = address;
        woken = engine_park(timed);
    }
    self->waits_at = NULL;
    self->goes_on_alone = true;
    become(self);
    return woken;
}

unsigned threads_wake_at(const void *address, unsigned most)
{
    unsigned count = 0;
    for (unsigned i = 0; i < thread_count && count < most; i++) {
        if (threads[i].waits_at == address) {
            threads[i].waits_at = NULL;
            threads[i].goes_on_alone = true;
            engine_unpark(threads[i].engine_index);
            count++;
        }
    }
    return count;
}

void threads_note_change(void)
{
    for (unsigned i = 0; i < thread_count; i++) {
        if (i != checked_thread->index)
            threads[i].checked.may_spin_usefully = true;
    }
    threads_wake_at(&any_change, ENGINE_THREADS);
}

/* A try that could only go as the last one did is left out, which keeps the search finite. */
void model_spin(void)
{
    trace_step("spin", NULL, 0, CALLER);
    if (!checked_thread || !checked_thread->may_spin_usefully)
        (void)threads_wait_at(&any_change, false);
    checked_thread->may_spin_usefully = false;
    engine_refresh();
}

unsigned model_choose(unsigned count)
{
    const unsigned choice = engine_choose(count);
    trace_step("choose", NULL, choice, CALLER);
    return choice;
}
