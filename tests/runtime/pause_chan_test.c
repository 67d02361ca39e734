/* A fiber of a paused runtime that only waits on a channel holds up nobody. */
#include "support/pausing.h"
#include "sync/chan/buffered.h"

struct scene {
    twill_runtime *paused;
    twill_runtime *other;
};

static struct scene begin(void)
{
    return (struct scene){must_start_runtime(1), must_start_runtime(1)};
}

static void end(struct scene scene)
{
    CHECK_OK(twill_runtime_free(scene.paused));
    CHECK_OK(twill_runtime_free(scene.other));
}

/* These return the item that they moved. */
static int recv_with_deadline(void *chan)
{
    int item = 0;
    CHECK_OK(twill_chan_recv(chan, &item, twill_after(1000 * TWILL_SEC)));
    return item;
}

static int recv_batch(void *chan)
{
    int items[2] = {0};
    CHECK_EQ(twill_chan_recv_many(chan, items, 2, TWILL_FOREVER), 1);
    return items[0];
}

static int select_one(twill_chan *chan, int op, int item)
{
    twill_case only = {.chan = chan, .op = op, .item = &item};
    CHECK_EQ(twill_select(&only, 1, TWILL_FOREVER), 0);
    return item;
}

static int select_recv(void *chan)
{
    return select_one(chan, TWILL_RECV, 0);
}

static int select_send(void *chan)
{
    return select_one(chan, TWILL_SEND, 2);
}

static int send_two(void *chan)
{
    send_int(chan, 2);
    return 2;
}

static const twill_fn receivers[] = {recv_one, recv_with_deadline, recv_batch, select_recv};
static const twill_fn senders[] = {send_two, select_send};

enum { JOBS = 20 };

static int do_jobs(void *chan)
{
    for (int job = 0; job < JOBS; job++)
        CHECK_EQ(recv_int(chan), job);
    return 0;
}

static void check_jobs_go_to_the_other(struct scene scene, twill_fn receiver, size_t capacity)
{
    twill_chan *chan = must_make_chan(sizeof(int), capacity);
    twill_fiber *idle = spawn_waiter_on(scene.paused, receiver, chan);
    CHECK_OK(twill_runtime_pause(scene.paused, TWILL_FOREVER));
    twill_fiber *busy = must_spawn_on(scene.other, do_jobs, chan);
    for (int job = 0; job < JOBS; job++)
        send_int(chan, job);
    CHECK_OK(must_join(busy));
    CHECK_OK(twill_runtime_resume(scene.paused));
    send_int(chan, JOBS);
    CHECK_EQ(must_join(idle), JOBS);
    twill_chan_free(chan);
}

static void every_new_job_goes_to_the_runtime_that_runs(void)
{
    const struct scene scene = begin();
    for (size_t i = 0; i < COUNT_OF(receivers); i++) {
        check_jobs_go_to_the_other(scene, receivers[i], 0);
        check_jobs_go_to_the_other(scene, receivers[i], 4);
    }
    end(scene);
}

static int hear_of_the_close(void *chan)
{
    return twill_chan_recv(chan, &(int){0}, TWILL_FOREVER);
}

static void a_channel_can_be_closed_and_freed_under_a_paused_sleeper(void)
{
    const struct scene scene = begin();
    for (size_t capacity = 0; capacity < 2; capacity++) {
        twill_chan *chan = must_make_chan(sizeof(int), capacity);
        twill_fiber *sleeper = spawn_waiter_on(scene.paused, hear_of_the_close, chan);
        CHECK_OK(twill_runtime_pause(scene.paused, TWILL_FOREVER));
        CHECK_EQ(load_relaxed(&chan->refs), 2);
        CHECK_OK(twill_chan_close(chan));
        twill_chan_free(chan);
        CHECK_OK(twill_runtime_resume(scene.paused));
        CHECK_EQ(must_join(sleeper), -EPIPE);
    }
    end(scene);
}

static void an_item_sent_during_a_pause_is_received_after_it(void)
{
    const struct scene scene = begin();
    twill_chan *chan = must_make_chan(sizeof(int), 1);
    for (size_t i = 0; i < COUNT_OF(receivers); i++) {
        twill_fiber *receiver = spawn_waiter_on(scene.paused, receivers[i], chan);
        CHECK_OK(twill_runtime_pause(scene.paused, TWILL_FOREVER));
        send_int(chan, 7);
        CHECK_EQ(twill_chan_length(chan), 1);
        CHECK_OK(twill_runtime_resume(scene.paused));
        CHECK_EQ(must_join(receiver), 7);
    }
    twill_chan_free(chan);
    end(scene);
}

static void check_room_goes_to_the_other(struct scene scene, twill_fn sender, size_t capacity)
{
    twill_chan *chan = must_make_chan(sizeof(int), capacity);
    if (capacity > 0)
        send_int(chan, 1);
    twill_fiber *first = spawn_waiter_on(scene.paused, sender, chan);
    twill_fiber *second = spawn_waiter_on(scene.other, send_one, chan);
    CHECK_OK(twill_runtime_pause(scene.paused, TWILL_FOREVER));
    for (size_t i = 0; i <= capacity; i++)
        CHECK_EQ(recv_int(chan), 1);
    CHECK_OK(must_join(second));
    CHECK_OK(twill_runtime_resume(scene.paused));
    CHECK_EQ(recv_int(chan), 2);
    CHECK_EQ(must_join(first), 2);
    twill_chan_free(chan);
}

static void room_goes_past_a_paused_sender(void)
{
    const struct scene scene = begin();
    for (size_t i = 0; i < COUNT_OF(senders); i++) {
        check_room_goes_to_the_other(scene, senders[i], 0);
        check_room_goes_to_the_other(scene, senders[i], 1);
    }
    end(scene);
}

/* Moves an item as a caller does that collides with another: it wakes a sleeper, and serves none.
 */
static void move_without_serving(twill_chan *chan, enum ring_side side)
{
    struct ring_span span = {0};
    CHECK_EQ(ring_claim(&chan->ring, side, 1, &span), RING_CLAIMED);
    *(int *)ring_item(ring_cell_at(&chan->ring, span.first)) = 1;
    ring_commit(&chan->ring, side, span.first);
    buffered_wake_to_retry(chan, park_stack_wake(&chan->sleepers[other_side(side)], 1).first);
}

/* With stats alone, a fiber counts as waiting a little before it is on the stack. */
static twill_fiber *spawn_sleeper_on(twill_runtime *rt, twill_fn fn, twill_chan *chan)
{
    twill_fiber *fiber = spawn_waiter_on(rt, fn, chan);
    CHECK_OK(twill_call(rt, do_nothing, NULL));
    return fiber;
}

static void pause_after_the_wake(struct scene scene, twill_chan *chan, enum ring_side side,
                                 twill_fiber *heir)
{
    struct plug plug;
    plug_insert(&plug, scene.paused);
    move_without_serving(chan, side);
    CHECK_OK(twill_runtime_pause(scene.paused, TWILL_FOREVER));
    CHECK_GE(must_join(heir), 0);
    CHECK_OK(twill_runtime_resume(scene.paused));
    plug_remove(&plug);
}

static void a_receivers_wake_from_before_the_pause_is_passed_on(void)
{
    const struct scene scene = begin();
    for (size_t i = 0; i < COUNT_OF(receivers); i++) {
        twill_chan *chan = must_make_chan(sizeof(int), 1);
        twill_fiber *heir = spawn_sleeper_on(scene.other, recv_one, chan);
        twill_fiber *woken = spawn_sleeper_on(scene.paused, receivers[i], chan);
        pause_after_the_wake(scene, chan, RING_SEND, heir);
        send_int(chan, 2);
        CHECK_EQ(must_join(woken), 2);
        twill_chan_free(chan);
    }
    end(scene);
}

static void a_senders_wake_from_before_the_pause_is_passed_on(void)
{
    const struct scene scene = begin();
    for (size_t i = 0; i < COUNT_OF(senders); i++) {
        twill_chan *chan = must_make_chan(sizeof(int), 1);
        send_int(chan, 0);
        twill_fiber *woken = spawn_sleeper_on(scene.paused, senders[i], chan);
        twill_fiber *heir = spawn_sleeper_on(scene.other, send_one, chan);
        pause_after_the_wake(scene, chan, RING_RECV, heir);
        CHECK_EQ(recv_int(chan), 1);
        CHECK_EQ(must_join(woken), 2);
        twill_chan_free(chan);
    }
    end(scene);
}

int main(void)
{
    const struct test tests[] = {
        TEST(every_new_job_goes_to_the_runtime_that_runs),
        TEST(an_item_sent_during_a_pause_is_received_after_it),
        TEST(a_channel_can_be_closed_and_freed_under_a_paused_sleeper),
        TEST(room_goes_past_a_paused_sender),
        TEST(a_receivers_wake_from_before_the_pause_is_passed_on),
        TEST(a_senders_wake_from_before_the_pause_is_passed_on),
    };
    return RUN_TESTS(tests);
}
