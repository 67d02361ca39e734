/*
 * The Boehm collector, which stops threads with signals and scans their stacks. This is built both
 * with libtwill-libc and without.
 */
#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <gc.h>
#include <unistd.h>

#include "support/bodies.h"
#include "support/dialogue.h"

enum { LENGTH = 500 };

struct node {
    struct node *next;
    size_t value;
};

static struct node *make_list(void)
{
    struct node *list = NULL;
    for (size_t i = 0; i < LENGTH; i++) {
        struct node *const node = GC_MALLOC(sizeof *node);
        CHECK(node);
        *node = (struct node){list, i};
        list = node;
    }
    return list;
}

static void check_list(const struct node *list)
{
    for (size_t i = LENGTH; i-- > 0; list = list->next) {
        CHECK(list);
        CHECK_EQ(list->value, i);
    }
    CHECK(!list);
}

static void register_thread(void)
{
    struct GC_stack_base base;
    CHECK_EQ(GC_get_stack_base(&base), GC_SUCCESS);
    CHECK_EQ(GC_register_my_thread(&base), GC_SUCCESS);
}

static twill_fiber *spawn_on_own_thread(twill_fn fn, void *arg)
{
    twill_fiber *fiber = NULL;
    CHECK_OK(twill_spawn_with(&fiber, fn, arg, TWILL_FIBER_OPTIONS(.own_thread = 1)));
    return fiber;
}

static int collect(void *unused)
{
    (void)unused;
    register_thread();
    for (int i = 0; i < 5; i++) {
        GC_gcollect();
        check_list(make_list());
    }
    CHECK_EQ(GC_unregister_my_thread(), GC_SUCCESS);
    return 0;
}

enum wait { ON_CHANNEL, IN_SLEEP, IN_TWILL_READ, IN_READ, WAITS };

static struct {
    twill_chan *chan;
    twill_io *near, *far;
    int pipe[2];
    atomic_int ready;
} scene;

struct holder {
    enum wait wait;
    GC_hidden_pointer link; /* the collector clears it when it frees the list */
    twill_fiber *fiber;
};

static int hold_a_list(void *arg)
{
    struct holder *const holder = arg;
    register_thread();
    const struct node *const list = make_list();
    holder->link = GC_HIDE_POINTER(list);
    CHECK_EQ(GC_general_register_disappearing_link((void **)&holder->link, list), GC_SUCCESS);
    atomic_fetch_add(&scene.ready, 1);
    char byte = 0;
    if (holder->wait == ON_CHANNEL)
        CHECK_EQ(recv_int(scene.chan), 1);
    else if (holder->wait == IN_SLEEP)
        CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    else if (holder->wait == IN_TWILL_READ)
        hear(scene.near, "x");
    else
        CHECK_EQ(read(scene.pipe[0], &byte, 1), 1);
    check_list(list);
    CHECK_EQ(GC_unregister_my_thread(), GC_SUCCESS);
    return 0;
}

static void a_waiting_fibers_stack_keeps_its_objects_alive(void)
{
    scene.chan = must_make_chan(sizeof(int), 0);
    make_linked_handles(&scene.near, &scene.far);
    CHECK_OK(pipe(scene.pipe));
    atomic_store(&scene.ready, 0);
    struct holder holders[WAITS];
    for (enum wait wait = 0; wait < WAITS; wait++) {
        holders[wait].wait = wait;
        holders[wait].fiber = spawn_on_own_thread(hold_a_list, &holders[wait]);
    }
    POLL_UNTIL(atomic_load(&scene.ready) == WAITS);
    CHECK_OK(must_join(spawn_on_own_thread(collect, NULL)));
    for (size_t i = 0; i < WAITS; i++)
        CHECK_NE(holders[i].link, 0);

    send_int(scene.chan, 1);
    twill_cancel(holders[IN_SLEEP].fiber);
    say(scene.far, "x");
    CHECK_EQ(write(scene.pipe[1], "x", 1), 1);
    for (size_t i = 0; i < WAITS; i++)
        CHECK_OK(must_join(holders[i].fiber));

    /* So it was the stacks that kept them. A stale word may still keep one or another. */
    CHECK_OK(must_join(spawn_on_own_thread(collect, NULL)));
    size_t freed = 0;
    for (size_t i = 0; i < WAITS; i++) {
        freed += holders[i].link == 0;
        (void)GC_unregister_disappearing_link((void **)&holders[i].link);
    }
    CHECK_GE(freed, 1);
    twill_chan_free(scene.chan);
    CHECK_OK(twill_close(scene.near));
    CHECK_OK(twill_close(scene.far));
    CHECK_OK(close(scene.pipe[0]));
    CHECK_OK(close(scene.pipe[1]));
}

static int allocate_between_waits(void *chan)
{
    register_thread();
    for (size_t round = test_scaled(100); round > 0; round--) {
        const struct node *const list = make_list();
        send_int(chan, 1);
        if (round % 10 == 0)
            GC_gcollect();
        check_list(list);
    }
    CHECK_EQ(GC_unregister_my_thread(), GC_SUCCESS);
    return 0;
}

static void collections_may_stop_a_fiber_anywhere_in_a_wait(void)
{
    twill_chan *const chan = must_make_chan(sizeof(int), 0);
    twill_fiber *fibers[4];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = spawn_on_own_thread(allocate_between_waits, chan);
    for (size_t i = 0; i < COUNT_OF(fibers) * test_scaled(100); i++)
        CHECK_EQ(recv_int(chan), 1);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_OK(must_join(fibers[i]));
    twill_chan_free(chan);
}

/* The main thread becomes a worker, and the collector cannot scan one that is on a fiber's stack.
 */
int main(void)
{
    GC_INIT();
    GC_allow_register_threads();
    CHECK_EQ(GC_unregister_my_thread(), GC_SUCCESS);
    const struct test tests[] = {
        FIBER_TEST(a_waiting_fibers_stack_keeps_its_objects_alive, 1),
        FIBER_TEST(collections_may_stop_a_fiber_anywhere_in_a_wait, 2),
    };
    return RUN_TESTS(tests);
}
