/* The monitor and one spare worker, beside two regular workers that get stuck. */
#include "core/sched/alarm.h"
#include "runtimes.h"

enum { WORKERS = 2 };

static struct {
    struct parker gates[WORKERS];
    ATOMIC(unsigned) stuck;
    unsigned uses[WORKERS]; /* plain, so that two users at once are a race */
    ATOMIC(unsigned) all_uses;
    twill_sem go;
    struct alarm alarm;
    ATOMIC(unsigned) causes;
} shared;

static void raise_twice(void)
{
    for (unsigned cause = 1; cause <= 2; cause++) {
        store_relaxed(&shared.causes, cause);
        fence_seq_cst();
        alarm_raise(&shared.alarm);
    }
}

static void listen_for_both(void)
{
    for (;;) {
        const bool was_raised = alarm_hear(&shared.alarm);
        if (load_relaxed(&shared.causes) == 2)
            return;
        if (!was_raised && alarm_switch_off(&shared.alarm))
            (void)parker_park(&shared.alarm.listener, TWILL_FOREVER);
    }
}

static void the_listener_never_rests_while_there_is_cause(void)
{
    memset(&shared, 0, sizeof shared);
    RUN_THREADS(raise_twice, listen_for_both);
}

static void begin(void)
{
    memset(&shared, 0, sizeof shared);
    EXPECT(twill_runtime_new(&runtime, TWILL_OPTIONS(.workers = WORKERS, .stack_size = 32 * 1024,
                                                     .queue_capacity = 1, .max_spare_workers = 1,
                                                     .backend = TWILL_BACKEND_EPOLL)) == 0);
    model_set_tick(200 * TWILL_US);
}

static int block_at(void *gate)
{
    fetch_add(&shared.stuck, 1, RELAXED);
    (void)parker_park(gate, TWILL_FOREVER);
    return 0;
}

static int open_gates(void *unused)
{
    for (unsigned i = 0; i < WORKERS; i++)
        (void)parker_unpark(&shared.gates[i]);
    return unused != NULL;
}

static int nap_and_open_gates(void *unused)
{
    while (load_relaxed(&shared.stuck) < WORKERS)
        EXPECT(twill_sleep(4 * TWILL_MS) == 0);
    return open_gates(unused);
}

/* Twice, so that the spare is dismissed and recalled. */
static void a_spare_releases_the_workers_that_are_stuck(void)
{
    begin();
    for (unsigned lap = 0; lap < 2; lap++) {
        store_relaxed(&shared.stuck, 0);
        twill_fiber *const napper = model_choose(2) ? spawn(nap_and_open_gates, NULL) : NULL;
        twill_fiber *const stuck[] = {spawn(block_at, &shared.gates[0]),
                                      spawn(block_at, &shared.gates[1])};
        while (load_relaxed(&shared.stuck) < WORKERS)
            (void)twill_sleep(TWILL_MS);
        if (model_choose(4) == 0 && twill_runtime_pause(runtime, model_deadline()) == 0)
            EXPECT(twill_runtime_resume(runtime) == 0);
        EXPECT((napper ? join(napper) : twill_call(runtime, open_gates, NULL)) == 0);
        EXPECT(join(stuck[0]) == 0 && join(stuck[1]) == 0);
        nap_up_to(4);
    }
    end_runtime();
}

static void use_index_once(void)
{
    const int index = twill_worker_index();
    EXPECT(index >= 0 && index < WORKERS);
    shared.uses[index]++;
    fetch_add(&shared.all_uses, 1, RELAXED);
}

static int use_index(void *unused)
{
    for (unsigned turn = 0; turn < 2; turn++) {
        use_index_once();
        EXPECT(twill_yield() == 0);
    }
    return unused != NULL;
}

static int block_and_use_index(void *gate)
{
    if (model_choose(2))
        use_index_once();
    return block_at(gate) || use_index(NULL);
}

static int open_gates_and_use_index(void *unused)
{
    (void)open_gates(NULL);
    if (model_choose(2))
        EXPECT(twill_pin(model_choose(2) ? TWILL_HERE : 0) == 0);
    const int error = use_index(unused);
    return error || (model_choose(2) && twill_sem_acquire(&shared.go, 1, TWILL_FOREVER));
}

static void an_index_has_one_user_at_a_time(void)
{
    begin();
    twill_fiber *const stuck[] = {spawn(block_and_use_index, &shared.gates[0]),
                                  spawn(block_and_use_index, &shared.gates[1])};
    while (load_relaxed(&shared.stuck) < WORKERS)
        (void)twill_sleep(TWILL_MS);
    twill_fiber *const opener = spawn(open_gates_and_use_index, NULL);
    EXPECT(join(stuck[0]) == 0 && join(stuck[1]) == 0);
    /* By now it may be pinned to a spare that has been dismissed. */
    nap_up_to(4);
    twill_sem_release(&shared.go, 1);
    EXPECT(join(opener) == 0);
    EXPECT(shared.uses[0] + shared.uses[1] == load_relaxed(&shared.all_uses));
    end_runtime();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(the_listener_never_rests_while_there_is_cause, .threads = 2, .preemptions = 4),
        MODEL(a_spare_releases_the_workers_that_are_stuck, .threads = 4, .runs = 1500),
        MODEL(an_index_has_one_user_at_a_time, .threads = 4, .runs = 2000),
    };
    return RUN_MODELS(models);
}
