/* Spawning, joining, signalling, pinning and sleeping: every fiber runs once, as itself. */
#include <unistd.h>

#include "activity.h"

struct ledger {
    atomic_int owed; /* fibers started and values stored, less those that have ended */
};

static twill_key key;

static void settle(void *ledger)
{
    tally(&((struct ledger *)ledger)->owed, -1);
}

static void make_key(void *state, unsigned actors, struct test_rng *rng)
{
    (void)state, (void)actors, (void)rng;
    if (key == 0)
        CHECK_OK(twill_key_new(&key, settle));
}

static void check_settled(void *state, unsigned actors)
{
    (void)actors;
    CHECK_EQ(((struct ledger *)state)->owed, 0);
}

static int settle_and_end(void *ledger)
{
    settle(ledger);
    return 0;
}

struct branch {
    struct ledger *ledger;
    struct test_rng rng;
    unsigned depth;
    int size; /* of the tree from here down */
};

static void start_and_forget(struct branch *branch)
{
    /* Once in a while, enough to make the run queue and the slab grow. */
    const int count = test_rng_one_in(&branch->rng, 300) ? (int)test_scaled(2000) : 1;
    tally(&branch->ledger->owed, count);
    for (int i = 1; i < count; i++)
        CHECK_OK(twill_spawn(NULL, settle_and_end, branch->ledger));
    twill_detach(must_spawn(settle_and_end, branch->ledger));
}

static int grow(void *arg)
{
    struct branch *branch = arg;
    struct branch twigs[3];
    twill_fiber *fibers[COUNT_OF(twigs)];
    const unsigned count = branch->depth ? test_rng_below(&branch->rng, COUNT_OF(twigs) + 1) : 0;
    CHECK(twill_key_get(key) == NULL);
    if (test_rng_one_in(&branch->rng, 4)) {
        tally(&branch->ledger->owed, 1);
        CHECK_OK(twill_key_set(key, branch->ledger));
    }
    if (test_rng_one_in(&branch->rng, 4))
        start_and_forget(branch);
    const int own_errno = 1 + (int)test_rng_below(&branch->rng, 100);
    errno = own_errno;
    for (unsigned i = 0; i < count; i++) {
        twigs[i] =
            (struct branch){branch->ledger, {test_rng_next(&branch->rng)}, branch->depth - 1, 0};
        const bool is_special = test_rng_one_in(&branch->rng, 8);
        CHECK_OK(twill_spawn_with(
            &fibers[i], grow, &twigs[i],
            is_special ? TWILL_FIBER_OPTIONS(.name = "twig", .stack_size = 1 << 17) : NULL));
    }
    if (test_rng_one_in(&branch->rng, 3))
        (void)twill_yield();
    CHECK_EQ(branch->size++, 0);
    for (unsigned i = 0; i < count; i++) {
        const int size = must_join(fibers[i]);
        CHECK_EQ(size, twigs[i].size);
        branch->size += size;
    }
    CHECK_EQ(errno, own_errno);
    return branch->size;
}

static void grow_tree(struct actor *actor, void *state)
{
    struct branch root = {state, {test_rng_next(&actor->rng)}, actor_below(actor, 5), 0};
    const int size = actor_join(actor, actor_spawn_anywhere(actor, grow, &root));
    CHECK_EQ(size, root.size);
    actor->progress += 2;
}

struct sleeper {
    struct ledger *ledger;
    unsigned way;
};

/* Only a signal ends any of these waits. */
static int wait_for_signal(void *arg)
{
    const struct sleeper *sleeper = arg;
    settle(sleeper->ledger);
    twill_mutex mutex = {0};
    twill_mutex_lock(&mutex);
    switch (sleeper->way % 5) {
    case 0:
        return twill_sleep(1000 * TWILL_SEC);
    case 1:
        return twill_mutex_lock_until(&mutex, TWILL_FOREVER);
    case 2:
        return twill_cond_wait(&(twill_cond){0}, &mutex, TWILL_FOREVER);
    case 3:
        return twill_sem_acquire(&(twill_sem){0}, 1, TWILL_FOREVER);
    default:
        break;
    }
    twill_chan *chan = must_make_chan(1, sleeper->way % 2);
    const int result = twill_chan_recv(chan, &(char){0}, TWILL_FOREVER);
    twill_chan_free(chan);
    return result;
}

static void signal_sleeper(struct actor *actor, void *state)
{
    struct sleeper sleeper = {state, actor_below(actor, 10)};
    tally(&sleeper.ledger->owed, 1);
    twill_fiber *fiber = actor_spawn_anywhere(actor, wait_for_signal, &sleeper);
    const bool cancels = actor_one_in(actor, 2);
    actor_dawdle(actor);
    (cancels ? twill_cancel : twill_interrupt)(fiber);
    const int result = actor_join(actor, fiber);
    CHECK(result == -ECANCELED ? cancels || twill_cancelled() : result == -EINTR && !cancels);
    actor->progress++;
}

static void stay_pinned(struct actor *actor, void *state)
{
    const unsigned workers = twill_runtime_workers(twill_runtime_self());
    const int wanted = (int)actor_below(actor, workers + 1) - 1;
    const int error = twill_pin(wanted);
    if (error) {
        /* The runtime has shrunk since. */
        CHECK_EQ(error, -EINVAL);
        CHECK_GE(wanted, 1);
        return;
    }
    const int worker = twill_worker_index();
    const pid_t thread = gettid();
    CHECK(wanted == TWILL_HERE || worker == wanted);
    actor_dawdle(actor);
    if (actor_one_in(actor, 2)) {
        tally(&((struct ledger *)state)->owed, 1);
        CHECK_OK(actor_join(actor, actor_spawn_anywhere(actor, settle_and_end, state)));
    }
    CHECK_EQ(twill_worker_index(), worker);
    CHECK_EQ(gettid(), thread);
    twill_unpin();
    actor->progress += 2;
}

static void take_nap(struct actor *actor, void *state)
{
    (void)state;
    const twill_time until =
        twill_after(actor_below(actor, actor_one_in(actor, 8) ? 2000000 : 50000));
    actor->deadline = TWILL_FOREVER;
    if (actor_gave_up(actor, twill_sleep_until(until)))
        return;
    CHECK_GE(twill_now(), until);
    actor->progress += 6;
}

#define SIZE sizeof(struct ledger)
const struct activity tree_activity = {"tree", SIZE, false, make_key, grow_tree, check_settled};
const struct activity signal_activity = {"signal", SIZE,           false,
                                         NULL,     signal_sleeper, check_settled};
const struct activity pin_activity = {"pin", SIZE, true, NULL, stay_pinned, check_settled};
const struct activity sleep_activity = {"sleep", SIZE, false, NULL, take_nap, check_settled};
