/* Spare workers. Without one, most of these tests hang. */
#include <sys/resource.h>

#include "core/sched/loads.h"
#include "inspect/dumped.h"
#include "inspect/snapshot.h"
#include "runtime/runtime.h"
#include "runtime/stuck.h"

static twill_fiber *start_reader(twill_runtime *runtime, struct socket_pair *pair)
{
    *pair = open_socket_pair();
    twill_fiber *const reader = must_spawn_on(runtime, read_a_byte, pair);
    twill_stats stats = {.size = sizeof stats};
    while (twill_runtime_stats(runtime, &stats) == 0 && stats.fibers_in_io == 0)
        CHECK_OK(twill_sleep(100 * TWILL_US));
    return reader;
}

/* Each kind of work by itself, so that none is served only because another called up a spare. */
static void check_all_work_is_served(twill_fn how)
{
    enum { BY_SOCKET, BY_SPAWN, BY_CALL, BY_WAKE, WAYS };
    for (int way = 0; way < WAYS; way++) {
        twill_runtime *const runtime = must_start_runtime(2);
        struct socket_pair pair;
        twill_waitgroup gate = {0};
        twill_waitgroup_add(&gate, 1);
        twill_fiber *const reader = start_reader(runtime, &pair);
        twill_fiber *const waiter = must_spawn_on(runtime, wait_for_group, &gate);
        CHECK_OK(twill_call(runtime, do_nothing, NULL));
        get_stuck(runtime, how, 2, 2);
        if (way == BY_SPAWN)
            CHECK_OK(must_join(must_spawn_on(runtime, do_nothing, NULL)));
        if (way == BY_CALL)
            CHECK_OK(twill_call(runtime, do_nothing, NULL));
        for (int step = 0; step < 2; step++) {
            const bool by_socket = (step == 0) == (way == BY_SOCKET);
            CHECK_OK(by_socket ? write_a_byte(&pair) : finish_job(&gate));
            CHECK_OK(must_join(by_socket ? reader : waiter));
        }
        release_stuck();
        close_socket_pair(pair);
        CHECK_OK(twill_runtime_free(runtime));
    }
}

static void work_is_served_while_every_worker_is_blocked(void)
{
    check_all_work_is_served(block_in_kernel);
}

static void work_is_served_while_every_worker_computes(void)
{
    check_all_work_is_served(compute_until_released);
}

static int sleep_while_others_get_stuck(void *how)
{
    get_stuck(twill_runtime_self(), *(const twill_fn *)how, 2, 2);
    CHECK_OK(twill_sleep(5 * TWILL_MS));
    release_stuck();
    return 0;
}

static void timers_fire_while_every_worker_is_stuck(void)
{
    twill_fn ways[] = {block_in_kernel, compute_until_released};
    for (size_t i = 0; i < 10 * COUNT_OF(ways); i++) {
        CHECK_OK(twill_run(sleep_while_others_get_stuck, &ways[i % COUNT_OF(ways)],
                           TWILL_OPTIONS(.workers = 2)));
    }
}

static int spawn_a_helper_and_compute(void *unused)
{
    SPIN_UNTIL(stuck.inside == 1);
    CHECK_OK(twill_spawn(NULL, set_flag, &stuck.is_open));
    return compute_until_released(unused);
}

static void a_short_fiber_that_is_queued_behind_computations_runs(void)
{
    twill_runtime *const runtime = must_start_runtime(2);
    get_stuck(runtime, compute_until_released, 1, 1);
    CHECK_OK(must_join(must_spawn_on(runtime, spawn_a_helper_and_compute, NULL)));
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
}

enum { WOKEN = 1000, BYSTANDERS = 64 };

static struct {
    twill_waitgroup gate;
    atomic_bool may_wake;
    atomic_int served;
    atomic_int bystander_turns; /* between the wake and the last of the woken */
    atomic_bool is_counting;
} crowd;

static int wait_with_the_crowd(void *unused)
{
    CHECK_OK(twill_waitgroup_wait(&crowd.gate, TWILL_FOREVER));
    crowd.served++;
    return unused != NULL;
}

static int stand_by(void *unused)
{
    while (crowd.served < WOKEN) {
        compute_for(100 * TWILL_US);
        crowd.bystander_turns += crowd.is_counting;
        crowd.may_wake = true;
        if (twill_yield() != 0)
            break;
    }
    return unused != NULL;
}

static int wake_the_crowd_and_compute(void *unused)
{
    stuck.inside++;
    SPIN_UNTIL(crowd.may_wake);
    twill_waitgroup_done(&crowd.gate);
    crowd.is_counting = true;
    return compute_until_released(unused);
}

static void check_crowd_behind_computations(int priority, int of_bystanders)
{
    twill_runtime *const runtime = must_start_runtime(2);
    memset(&crowd, 0, sizeof crowd);
    twill_waitgroup_add(&crowd.gate, 1);
    for (int i = 0; i < WOKEN; i++) {
        CHECK_OK(twill_spawn_with(NULL, wait_with_the_crowd, NULL,
                                  TWILL_FIBER_OPTIONS(.runtime = runtime, .priority = priority)));
    }
    YIELD_UNTIL(stats_of(runtime).fibers_waiting == WOKEN);
    get_stuck(runtime, compute_until_released, 1, 1);
    get_stuck(runtime, wake_the_crowd_and_compute, 1, 2);
    for (int i = 0; i < BYSTANDERS; i++) {
        CHECK_OK(
            twill_spawn_with(NULL, stand_by, NULL,
                             TWILL_FIBER_OPTIONS(.runtime = runtime, .priority = of_bystanders)));
    }
    while (crowd.served < WOKEN && crowd.bystander_turns <= WOKEN / 4)
        CHECK_OK(twill_sleep(TWILL_MS));
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_LE(crowd.bystander_turns, WOKEN / 4);
}

static void a_busy_spare_serves_a_crowd_that_is_queued_behind_computations(void)
{
    SKIP_IF(test_is_slowed(), "the tool makes the crowd's own turns long");
    check_crowd_behind_computations(TWILL_PRIORITY_NORMAL, TWILL_PRIORITY_NORMAL);
    check_crowd_behind_computations(TWILL_PRIORITY_HIGH, TWILL_PRIORITY_LOW);
}

static atomic_bool may_compute;
static atomic_int yields;

static int block_until_told_to_compute(void *unused)
{
    for (stuck.inside++; !may_compute;)
        usleep(1000);
    return compute_until_released(unused);
}

static int yield_and_never_pass_for_an_event(void *unused)
{
    while (!stuck.is_open) {
        compute_for(20 * TWILL_US);
        CHECK_OK(twill_yield());
        CHECK(this_worker()->queue.visit.source != SOURCE_EVENTS);
        yields++;
    }
    return unused != NULL;
}

static void yielders_that_spares_hand_on_do_not_queue_with_sockets(void)
{
    twill_runtime *const runtime = must_start_runtime(2);
    get_stuck(runtime, block_until_told_to_compute, 2, 2);
    get_stuck(runtime, yield_and_never_pass_for_an_event, 32, 2);
    YIELD_UNTIL(yields > 100);
    may_compute = true;
    for (const int before = yields; yields < before + 4000;)
        CHECK_OK(twill_sleep(TWILL_MS));
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
}

static void await_threads(int64_t count)
{
    while (test_threads() != count)
        CHECK_OK(twill_sleep(5 * TWILL_MS));
}

static void a_crowd_of_blocking_calls_gets_a_thread_each_and_gives_them_back(void)
{
    twill_runtime *const runtime = must_start_runtime(2);
    const int64_t threads = test_threads();
    for (int lap = 0; lap < 3; lap++) {
        get_stuck(runtime, block_in_kernel, 40, 40);
        CHECK_OK(twill_call(runtime, do_nothing, NULL));
        release_stuck();
    }
    CHECK_EQ(twill_runtime_workers(runtime), 2);
    await_threads(threads);
    CHECK_OK(twill_runtime_free(runtime));
}

static atomic_int computing, most_computing;

static int compute_a_while(void *unused)
{
    const int now = ++computing;
    if (now > most_computing)
        most_computing = now;
    compute_for(15 * TWILL_MS);
    computing--;
    return unused != NULL;
}

static int spawn_a_batch(void *unused)
{
    twill_fiber *batch[24];
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        batch[i] = must_spawn(compute_a_while, unused);
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        CHECK_OK(must_join(batch[i]));
    return 0;
}

static int tick_until_set(void *flag)
{
    while (!*(atomic_bool *)flag)
        CHECK_OK(twill_sleep(TWILL_MS));
    return 0;
}

static void a_batch_of_long_computations_gets_at_most_twice_the_workers(void)
{
    SKIP_IF(test_is_slowed(), "the tool's own locks make threads that compute look blocked");
    twill_runtime *const runtime = must_start_runtime(2);
    atomic_bool is_done = false;
    twill_fiber *const ticker = must_spawn_on(runtime, tick_until_set, &is_done);
    CHECK_OK(twill_call(runtime, spawn_a_batch, NULL));
    for (int i = 0; i < 24; i++)
        CHECK_OK(twill_post(runtime, compute_a_while, NULL, TWILL_FOREVER));
    CHECK_OK(twill_call(runtime, set_flag, &is_done));
    CHECK_OK(must_join(ticker));
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_LE(most_computing, 4);
}

/* None computes until all have begun, or the rest would wait as a batch that has yet to start. */
enum { BATCH = 8 };
static atomic_int begun;

static int sleep_and_compute(void *unused)
{
    begun++;
    do
        CHECK_OK(twill_sleep(TWILL_MS));
    while (begun < BATCH);
    return compute_until_released(unused);
}

static int block_and_compute(void *unused)
{
    for (begun++; begun < BATCH;)
        usleep(10000);
    return compute_until_released(unused);
}

static int nap_often(void *unused)
{
    for (int nap = 0; nap < 20; nap++)
        CHECK_OK(twill_sleep(TWILL_MS));
    return unused != NULL;
}

static int nap_once_stuck(void *inside)
{
    while (stuck.inside < *(const int *)inside)
        CHECK_OK(twill_sleep(TWILL_MS));
    return nap_often(NULL);
}

static void timers_fire_beside_a_batch_that_timers_woke_or_that_first_blocked(void)
{
    SKIP_IF(test_is_slowed(), "the tool's own locks make threads that compute look blocked");
    for (int inside = 4; inside <= 8; inside += 4) {
        twill_runtime *const runtime = must_start_runtime(2);
        get_stuck(runtime, do_nothing, 1, 0);
        twill_fiber *const napper = must_spawn_on(runtime, nap_once_stuck, &inside);
        CHECK_OK(twill_call(runtime, do_nothing, NULL));
        begun = 0;
        get_stuck(runtime, inside == 4 ? sleep_and_compute : block_and_compute, BATCH, inside);
        CHECK_OK(must_join(napper));
        CHECK_EQ(stuck.inside, inside);
        release_stuck();
        CHECK_OK(twill_runtime_free(runtime));
    }
}

static void block_in_log(const char *text, void *gate)
{
    (void)text;
    reports++;
    while (sem_wait(gate) != 0)
        continue;
}

static void a_log_that_blocks_holds_up_neither_spares_nor_the_end(void)
{
    sem_t gate;
    CHECK_OK(sem_init(&gate, 0, 0));
    reports = 0;
    twill_set_log_hook(block_in_log, &gate);
    twill_runtime *const runtime =
        start_runtime_with(TWILL_OPTIONS(.workers = 2, .max_spare_workers = 1));
    const int64_t threads = test_threads();
    get_stuck(runtime, block_in_kernel, 4, 3);
    YIELD_UNTIL(reports == 1);
    release_stuck();
    await_threads(threads + 1);
    get_stuck(runtime, block_in_kernel, 3, 3);
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_OK(sem_post(&gate));
    twill_set_log_hook(NULL, NULL);
    CHECK_OK(sem_destroy(&gate));
}

static void report_without_room(void)
{
    twill_runtime *const runtime =
        start_runtime_with(TWILL_OPTIONS(.workers = 2, .max_spare_workers = 1));
    start_logging();
    get_stuck(runtime, block_in_kernel, 3, 3);
    const rlim_t limit = (rlim_t)test_mapped_bytes() + (20 << 20);
    CHECK_OK(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}));
    get_stuck(runtime, block_in_kernel, 1, 3);
    YIELD_UNTIL(reports > 0);
    release_stuck();
    twill_set_log_hook(NULL, NULL);
    CHECK_CONTAINS(logged, "address space");
}

static void a_report_does_without_libdw_when_memory_is_short(void)
{
    SKIP_IF(test_is_slowed(), "the tool needs address space of its own");
    struct test_child child;
    test_fork(&child, report_without_room);
    CHECK_EXIT(&child, 0);
}

static void check_one_report(twill_runtime *runtime, int most_inside, const char *remedy)
{
    start_logging();
    get_stuck(runtime, block_in_kernel, most_inside + 3, most_inside);
    while (reports == 0)
        CHECK_OK(twill_sleep(5 * TWILL_MS));
    CHECK_OK(twill_sleep(400 * TWILL_MS));
    CHECK_EQ(stuck.inside, most_inside);
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
    twill_set_log_hook(NULL, NULL);
    CHECK_EQ(reports, 1);
    CHECK_CONTAINS(logged, remedy);
    check_frame(logged, "block_in_kernel");
}

static void the_cap_holds_and_one_report_names_the_culprits(void)
{
    check_one_report(start_runtime_with(TWILL_OPTIONS(.workers = 2, .max_spare_workers = 3)), 5,
                     "max_spare_workers");
}

static void await_report_and_free(twill_runtime *runtime)
{
    while (reports == 0)
        CHECK_OK(twill_sleep(5 * TWILL_MS));
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
    twill_set_log_hook(NULL, NULL);
}

static int ask_for_index_and_block(void *unused)
{
    CHECK_LE(twill_worker_index(), 1);
    return block_in_kernel(unused);
}

static void spares_that_wait_for_an_index_get_the_advice_that_helps(void)
{
    twill_runtime *const runtime =
        start_runtime_with(TWILL_OPTIONS(.workers = 2, .max_spare_workers = 2));
    start_logging();
    get_stuck(runtime, ask_for_index_and_block, 6, 2);
    await_report_and_free(runtime);
    CHECK_CONTAINS(logged, "spares_have_indexes");
    CHECK(!strstr(logged, "max_spare_workers"));
}

static void a_report_keeps_a_culprit_that_ends_before_its_backtrace(void)
{
    twill_runtime *const runtime = must_start_runtime(2);
    get_stuck(runtime, block_in_kernel, 1, 1);
    const uintptr_t function = (uintptr_t)block_in_kernel;
    struct snapshots taken = {.running_only = true};
    snapshots_list(&taken, &runtime->scheduler, NULL);
    release_stuck();
    struct unwinder *const unwinder = unwinder_new();
    snapshots_add_backtraces(&taken, &runtime->scheduler, unwinder);
    CHECK_EQ(taken.count, 1);
    CHECK(taken.items->fn == function && taken.items->state == FIBER_RUNNING);
    snapshots_free(&taken);
    unwinder_delete(unwinder);
    CHECK_OK(twill_runtime_free(runtime));
}

static atomic_int hook_calls[TWILL_MAX_WORKERS];
static _Thread_local int hooked_as = -1;

static void note_start(unsigned worker, void *unused)
{
    (void)unused;
    CHECK_EQ(hook_calls[worker]++ % 2, 0);
    hooked_as = (int)worker;
}

static void note_stop(unsigned worker, void *unused)
{
    (void)unused;
    CHECK_EQ(hook_calls[worker]++ % 2, 1);
}

static void a_runtime_with_hooks_gets_a_report_instead_of_spares(void)
{
    check_one_report(start_runtime_with(TWILL_OPTIONS(.workers = 2, .on_worker_start = note_start,
                                                      .on_worker_stop = note_stop)),
                     2, "spares_have_indexes");
}

static int check_hook_and_block(void *unused)
{
    CHECK_EQ(twill_worker_index(), hooked_as);
    CHECK_LE(hooked_as, 2 + 4 - 1);
    return block_in_kernel(unused);
}

static void spares_with_indexes_of_their_own_run_the_hooks(void)
{
    twill_runtime *const runtime = start_runtime_with(
        TWILL_OPTIONS(.workers = 2, .max_spare_workers = 4, .spares_have_indexes = 1,
                      .on_worker_start = note_start, .on_worker_stop = note_stop));
    get_stuck(runtime, check_hook_and_block, 6, 6);
    CHECK_CONTAINS(dump_of(runtime), "workers 2, spares 4, ");
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
    for (int worker = 0; worker < 6; worker++)
        CHECK(hook_calls[worker] > 0 && hook_calls[worker] % 2 == 0);
}

static void check_no_thread_is_added(twill_runtime *runtime, int64_t threads, int workers)
{
    await_threads(threads + workers);
    get_stuck(runtime, block_in_kernel, workers + 1, workers);
    CHECK_OK(twill_sleep(20 * TWILL_MS));
    CHECK_EQ(stuck.inside, workers);
    CHECK_EQ(test_threads(), threads + workers);
    release_stuck();
}

static void one_worker_means_one_thread_and_so_do_no_spares(void)
{
    SKIP_IF(test_under_tsan(), "the tool starts a thread of its own");
    const int64_t threads = test_threads();
    twill_runtime *runtime = must_start_runtime(1);
    for (int lap = 0; lap < 2; lap++) {
        check_no_thread_is_added(runtime, threads, 1);
        CHECK_OK(twill_runtime_resize(runtime, 2));
        get_stuck(runtime, block_in_kernel, 3, 3);
        CHECK_OK(twill_runtime_resize(runtime, 1));
        release_stuck();
    }
    CHECK_OK(twill_runtime_free(runtime));
    runtime = start_runtime_with(TWILL_OPTIONS(.workers = 2, .max_spare_workers = TWILL_NO_SPARES));
    check_no_thread_is_added(runtime, threads, 2);
    CHECK_OK(twill_runtime_free(runtime));
}

static void the_default_on_one_cpu_has_spares(void)
{
    cpu_set_t allowed;
    cpu_set_t one;
    CHECK_OK(sched_getaffinity(0, sizeof allowed, &allowed));
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK_OK(sched_setaffinity(0, sizeof one, &one));
    twill_runtime *const runtime = start_runtime_with(NULL);
    CHECK_OK(sched_setaffinity(0, sizeof allowed, &allowed));
    CHECK_EQ(twill_runtime_workers(runtime), 1);
    get_stuck(runtime, block_in_kernel, 3, 3);
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
}

static int stay_pinned_until_set(void *flags)
{
    atomic_bool *const flag = flags;
    CHECK_OK(twill_pin(TWILL_HERE));
    const pid_t thread = gettid();
    const int index = twill_worker_index();
    flag[0] = true;
    while (!flag[1]) {
        CHECK_OK(twill_sleep(TWILL_MS));
        CHECK_EQ(gettid(), thread);
        CHECK_EQ(twill_worker_index(), index);
        CHECK_OK(twill_pin(index));
        twill_unpin();
    }
    return 0;
}

static void a_spare_stays_while_a_fiber_is_pinned_to_it(void)
{
    twill_runtime *const runtime = must_start_runtime(2);
    const int64_t threads = test_threads();
    atomic_bool flags[2] = {false, false};
    get_stuck(runtime, block_in_kernel, 2, 2);
    twill_fiber *const pinned = must_spawn_on(runtime, stay_pinned_until_set, flags);
    YIELD_UNTIL(flags[0]);
    release_stuck();
    CHECK_OK(twill_sleep(30 * TWILL_MS));
    flags[1] = true;
    CHECK_OK(must_join(pinned));
    await_threads(threads);
    CHECK_OK(twill_runtime_free(runtime));
}

static int pin_briefly_until_set(void *flag)
{
    while (!*(atomic_bool *)flag) {
        CHECK_OK(twill_pin(TWILL_HERE));
        CHECK_OK(twill_sleep(TWILL_MS));
        twill_unpin();
        CHECK_OK(twill_yield());
    }
    return 0;
}

static void brief_pins_that_overlap_keep_no_spare(void)
{
    twill_runtime *const runtime = must_start_runtime(2);
    const int64_t threads = test_threads();
    atomic_bool stop = false;
    get_stuck(runtime, block_in_kernel, 2, 2);
    twill_fiber *fibers[16];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn_on(runtime, pin_briefly_until_set, &stop);
    CHECK_OK(twill_sleep(10 * TWILL_MS));
    release_stuck();
    /* On a crowded machine others may come, but this one goes. */
    while (test_threads() > threads && !test_is_slowed())
        CHECK_OK(twill_sleep(5 * TWILL_MS));
    stop = true;
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_OK(must_join(fibers[i]));
    CHECK_OK(twill_runtime_free(runtime));
}

static twill_key key;
static atomic_bool may_end;

static void yield_until_may_end(void *unused)
{
    (void)unused;
    stuck.inside++;
    CHECK_OK(yield_until_set(&may_end));
}

static int fail_with_a_slow_destructor(void *unused)
{
    CHECK_OK(twill_key_set(key, &key));
    return unused ? 0 : -EIO;
}

static void a_fiber_that_a_spare_hands_over_keeps_its_result(void)
{
    twill_runtime *const runtime = must_start_runtime(2);
    CHECK_OK(twill_key_new(&key, yield_until_may_end));
    get_stuck(runtime, block_in_kernel, 2, 2);
    twill_fiber *fibers[8];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn_on(runtime, fail_with_a_slow_destructor, NULL);
    YIELD_UNTIL(stuck.inside == 2 + (int)COUNT_OF(fibers));
    release_stuck();
    CHECK_OK(twill_sleep(20 * TWILL_MS));
    may_end = true;
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_EQ(must_join(fibers[i]), -EIO);
    CHECK_OK(twill_runtime_free(runtime));
}

static void block_first_spare(unsigned worker, void *gate)
{
    while (worker == 2 && sem_wait(gate) != 0)
        continue;
}

static void a_spare_that_cannot_start_is_replaced(void)
{
    sem_t gate;
    CHECK_OK(sem_init(&gate, 0, 0));
    twill_runtime *const runtime =
        start_runtime_with(TWILL_OPTIONS(.workers = 2, .spares_have_indexes = 1,
                                         .on_worker_start = block_first_spare, .hook_arg = &gate));
    get_stuck(runtime, compute_until_released, 2, 2);
    CHECK_OK(twill_call(runtime, do_nothing, NULL));
    release_stuck();
    for (int starts = 0; starts < 100; starts++)
        CHECK_OK(sem_post(&gate));
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_OK(sem_destroy(&gate));
}

static void a_call_is_served_while_posts_compute(void)
{
    twill_runtime *const runtime = must_start_runtime(2);
    get_stuck(runtime, do_nothing, 1, 0);
    for (int i = 0; i < 2; i++)
        CHECK_OK(twill_post(runtime, compute_until_released, NULL, TWILL_FOREVER));
    YIELD_UNTIL(stuck.inside == 2);
    CHECK_OK(twill_call(runtime, do_nothing, NULL));
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
}

static void a_batch_that_stands_still_is_reported(void)
{
    SKIP_IF(test_is_slowed(), "the tool's own locks make threads that compute look blocked");
    twill_runtime *const runtime = must_start_runtime(2);
    start_logging();
    get_stuck(runtime, compute_until_released, 8, 2);
    await_report_and_free(runtime);
    CHECK_CONTAINS(logged, "twill_yield");
    CHECK_CONTAINS(logged, "compute_until_released");
}

static int visit_each_worker(void *count)
{
    for (int worker = 0; worker < *(const int *)count; worker++) {
        CHECK_OK(twill_pin(worker));
        CHECK_EQ(twill_worker_index(), worker);
        twill_unpin();
    }
    return 0;
}

/* A count that is too low would let a pause succeed early, but only by chance. */
static void check_serving_count(struct scheduler *scheduler)
{
    uint32_t serving = 0;
    CHECK_OK(pthread_mutex_lock(&scheduler->control));
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++)
        serving += scheduler->workers[i]->thread.life == WORKER_SERVING;
    CHECK_EQ(scheduler->serving, serving);
    CHECK_OK(pthread_mutex_unlock(&scheduler->control));
}

static void spares_follow_a_resize_and_a_pause(void)
{
    twill_runtime *const runtime = must_start_runtime(2);
    for (int workers = 3; workers <= 8; workers++) {
        get_stuck(runtime, block_in_kernel, workers + 1, workers + 1);
        check_serving_count(&runtime->scheduler);
        if (workers % 2)
            CHECK_OK(twill_runtime_resize(runtime, (unsigned)workers));
        CHECK_EQ(twill_runtime_pause(runtime, twill_after(TWILL_MS)), -ETIMEDOUT);
        release_stuck();
        CHECK_OK(twill_runtime_pause(runtime, TWILL_FOREVER));
        CHECK_OK(twill_runtime_resize(runtime, (unsigned)workers));
        CHECK_OK(twill_runtime_resume(runtime));
        CHECK_OK(twill_call(runtime, visit_each_worker, &workers));
        /* So that the next lap recalls spares from standby. */
        while (workers % 2 && strstr(dump_of(runtime), ", spares "))
            CHECK_OK(twill_sleep(5 * TWILL_MS));
    }
    CHECK_OK(twill_runtime_free(runtime));
}

static void a_bad_cap_is_refused(void)
{
    twill_runtime *runtime;
    CHECK_EQ(twill_runtime_new(&runtime, TWILL_OPTIONS(.max_spare_workers = -2)), -EINVAL);
    CHECK_EQ(twill_runtime_new(&runtime, TWILL_OPTIONS(.max_spare_workers = TWILL_MAX_WORKERS + 1)),
             -EINVAL);
}

int main(void)
{
    const struct test tests[] = {
        TEST(work_is_served_while_every_worker_is_blocked),
        TEST(work_is_served_while_every_worker_computes),
        TEST(timers_fire_while_every_worker_is_stuck),
        TEST(a_short_fiber_that_is_queued_behind_computations_runs),
        TEST(a_busy_spare_serves_a_crowd_that_is_queued_behind_computations),
        TEST(yielders_that_spares_hand_on_do_not_queue_with_sockets),
        TEST(a_crowd_of_blocking_calls_gets_a_thread_each_and_gives_them_back),
        TEST(a_batch_of_long_computations_gets_at_most_twice_the_workers),
        TEST(timers_fire_beside_a_batch_that_timers_woke_or_that_first_blocked),
        TEST(a_log_that_blocks_holds_up_neither_spares_nor_the_end),
        TEST(a_report_does_without_libdw_when_memory_is_short),
        TEST(the_cap_holds_and_one_report_names_the_culprits),
        TEST(spares_that_wait_for_an_index_get_the_advice_that_helps),
        TEST(a_report_keeps_a_culprit_that_ends_before_its_backtrace),
        TEST(a_runtime_with_hooks_gets_a_report_instead_of_spares),
        TEST(spares_with_indexes_of_their_own_run_the_hooks),
        TEST(one_worker_means_one_thread_and_so_do_no_spares),
        TEST(the_default_on_one_cpu_has_spares),
        TEST(a_spare_stays_while_a_fiber_is_pinned_to_it),
        TEST(brief_pins_that_overlap_keep_no_spare),
        TEST(a_fiber_that_a_spare_hands_over_keeps_its_result),
        TEST(a_spare_that_cannot_start_is_replaced),
        TEST(a_call_is_served_while_posts_compute),
        TEST(a_batch_that_stands_still_is_reported),
        TEST(spares_follow_a_resize_and_a_pause),
        TEST(a_bad_cap_is_refused),
    };
    return RUN_TESTS(tests);
}
