/* twill_select over channels. chan_stress_test.c races it with everything else. */
#include <malloc.h>

#include "support/bodies.h"
#include "sync/chan/buffered.h"

static twill_case recv_case(twill_chan *chan, int *item)
{
    return (twill_case){.chan = chan, .op = TWILL_RECV, .item = item};
}

static twill_case send_case(twill_chan *chan, int *item)
{
    return (twill_case){.chan = chan, .op = TWILL_SEND, .item = item};
}

static void exactly_one_ready_case_is_performed(void)
{
    twill_chan *holding = must_make_chan(sizeof(int), 1);
    twill_chan *roomy = must_make_chan(sizeof(int), 1);
    int got = 0;
    int given = 6;
    send_int(holding, 5);
    twill_case cases[] = {recv_case(holding, &got), send_case(roomy, &given)};

    const int first = twill_select(cases, 2, TWILL_FOREVER);
    CHECK(first == 0 || first == 1);
    CHECK_EQ(got, first == 0 ? 5 : 0);
    CHECK_EQ(twill_chan_length(holding), first);
    CHECK_EQ(twill_chan_length(roomy), first);
    CHECK_EQ(twill_select(cases, 2, TWILL_NOWAIT), 1 - first);
    CHECK_EQ(twill_select(cases, 2, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK(cases[0].result == 0 && cases[1].result == 0);
    CHECK_EQ(recv_int(roomy), 6);
    twill_chan_free(holding);
    twill_chan_free(roomy);
}

static void ready_cases_are_chosen_evenly_wherever_they_stand(void)
{
    /* A scan from a random start would give the case behind the idle ones three turns in four. */
    enum { CASES = 8, READY = 3, DRAWS = 3000 };
    twill_chan *closed = must_make_chan(sizeof(int), 1);
    twill_chan *idle = must_make_chan(sizeof(int), 1);
    CHECK_OK(twill_chan_close(closed));
    int item = 0;
    twill_case cases[CASES];
    for (int i = 0; i < CASES; i++)
        cases[i] = recv_case(i < READY ? closed : idle, &item);

    int chosen[READY] = {0};
    for (int draw = 0; draw < DRAWS; draw++) {
        const int index = twill_select(cases, CASES, TWILL_FOREVER);
        CHECK(index >= 0 && index < READY);
        chosen[index]++;
    }
    for (int i = 0; i < READY; i++)
        CHECK_GE(chosen[i], DRAWS / READY * 3 / 4); /* nine standard deviations */
    twill_chan_free(closed);
    twill_chan_free(idle);
}

static int close_chan(void *chan)
{
    return twill_chan_close(chan);
}

static void closing_a_channel_completes_its_case_with_epipe(void)
{
    for (int op = TWILL_RECV; op <= TWILL_SEND; op++) {
        twill_chan *chan = must_make_chan(sizeof(int), 0);
        int item = 9;
        twill_case cases[] = {recv_case(NULL, &item), {.chan = chan, .op = op, .item = &item}};
        twill_fiber *closer = must_spawn(close_chan, chan);
        for (int again = 0; again < 2; again++) {
            CHECK_EQ(twill_select(cases, 2, TWILL_FOREVER), 1);
            CHECK_EQ(cases[1].result, -EPIPE);
        }
        CHECK_EQ(item, 9);
        CHECK_OK(must_join(closer));
        twill_chan_free(chan);
    }
}

static void with_no_live_case_select_waits_for_its_deadline(void)
{
    twill_case dead = recv_case(NULL, &(int){0});
    const twill_time deadline = twill_after(TWILL_MS);
    CHECK_EQ(twill_select(&dead, 1, deadline), -ETIMEDOUT);
    CHECK_GE(twill_now(), deadline);
    CHECK_EQ(twill_select(&dead, 0, TWILL_NOWAIT), -ETIMEDOUT);
}

/* Offers both to send and to receive. Returns 0 if it sent, or what it received. */
static int send_or_recv(void *chan)
{
    int given = 3;
    int got = 0;
    twill_case cases[] = {send_case(chan, &given), recv_case(chan, &got)};
    CHECK_GE(twill_select(cases, 2, TWILL_FOREVER), 0);
    return got;
}

static void a_select_does_not_meet_itself(void)
{
    twill_chan *chan = must_make_chan(sizeof(int), 0);
    twill_fiber *lonely = spawn_until_blocked(send_or_recv, chan);
    CHECK_BLOCKED(lonely);
    CHECK_EQ(send_or_recv(chan) + must_join(lonely), 3);
    twill_chan_free(chan);
}

struct meetings {
    twill_chan *chan;
    size_t count;
};

static int meet_repeatedly(void *arg)
{
    const struct meetings *meetings = arg;
    int received = 0;
    for (size_t i = 0; i < meetings->count; i++)
        received += send_or_recv(meetings->chan) != 0;
    return received;
}

static void two_selects_on_one_rendezvous_always_take_opposite_sides(void)
{
    struct meetings meetings = {must_make_chan(sizeof(int), 0), test_scaled(10000)};
    struct test_thread partner;
    must_start_thread(&partner, meet_repeatedly, &meetings);
    const int received = meet_repeatedly(&meetings);
    CHECK_EQ(received + must_join_thread(&partner), meetings.count);
    twill_chan_free(meetings.chan);
}

static int recv_from_either(void *arg)
{
    twill_chan **chans = arg;
    int item = 0;
    twill_case cases[] = {recv_case(chans[0], &item), recv_case(chans[1], &item)};
    return twill_select(cases, 2, TWILL_FOREVER);
}

static void a_select_that_picks_one_channel_strands_nobody_on_the_other(void)
{
    for (int round = 0; round < 64; round++) {
        twill_chan *chans[] = {must_make_chan(sizeof(int), 1), must_make_chan(sizeof(int), 1)};
        twill_fiber *selector = round % 2 ? spawn_until_blocked(recv_from_either, chans) : NULL;
        twill_fiber *plain[] = {spawn_until_blocked(recv_one, chans[0]),
                                spawn_until_blocked(recv_one, chans[1])};
        if (selector == NULL)
            selector = spawn_until_blocked(recv_from_either, chans);
        send_int(chans[0], 1);
        send_int(chans[1], 1);
        let_others_block();
        twill_cancel(selector);

        const int picked = must_join(selector);
        for (int i = 0; i < 2; i++) {
            if (i == picked)
                twill_cancel(plain[i]);
            CHECK_EQ(must_join(plain[i]), i == picked ? -ECANCELED : 1);
            twill_chan_free(chans[i]);
        }
    }
}

static void a_select_over_the_most_cases_finds_the_ready_one(void)
{
    static twill_case cases[TWILL_MAX_CASES];
    twill_chan *quiet = must_make_chan(sizeof(int), 1);
    twill_chan *busy = must_make_chan(sizeof(int), 0);
    static int item;
    for (int i = 0; i < TWILL_MAX_CASES; i++)
        cases[i] = recv_case(i == 40000 ? busy : quiet, &item);
    twill_fiber *sender = must_spawn(send_one, busy);
    CHECK_EQ(twill_select(cases, TWILL_MAX_CASES, TWILL_FOREVER), 40000);
    CHECK_EQ(item, 1);
    CHECK_OK(must_join(sender));
    twill_chan_free(quiet);
    twill_chan_free(busy);
}

static int answer_with_heap_in_use(void *chan)
{
    let_others_block();
    send_int(chan, (int)mallinfo2().uordblks);
    return 0;
}

static void a_select_over_eight_cases_waits_without_allocating(void)
{
    SKIP_IF(test_is_slowed(), "the tool may bring its own malloc");
    twill_case cases[8];
    int heap_while_waiting = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cases[i] = recv_case(must_make_chan(sizeof(int), i % 2), &heap_while_waiting);
    twill_fiber *observer = must_spawn(answer_with_heap_in_use, cases[3].chan);
    CHECK_OK(twill_yield()); /* it takes its stack now */

    const size_t heap_before = mallinfo2().uordblks;
    CHECK_EQ(twill_select(cases, COUNT_OF(cases), TWILL_FOREVER), 3);
    CHECK_EQ(heap_while_waiting, heap_before);
    CHECK_OK(must_join(observer));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        twill_chan_free(cases[i].chan);
}

static int send_until_closed(void *chan)
{
    while (send_one(chan) == 0)
        continue;
    return 0;
}

static void passing_a_quiet_channel_ten_million_times_keeps_memory_flat(void)
{
    SKIP_IF(test_is_slowed(), "resident memory is not the program's own");
    twill_chan *quiet = must_make_chan(sizeof(int), 1);
    twill_chan *busy = must_make_chan(sizeof(int), 0);
    twill_fiber *sender = must_spawn(send_until_closed, busy);
    int item = 0;
    twill_case cases[] = {recv_case(quiet, &item), recv_case(busy, &item)};

    const int64_t before = test_resident_bytes();
    for (size_t i = test_scaled(10000000); i > 0; i--)
        CHECK_EQ(twill_select(cases, 2, TWILL_FOREVER), 1);
    CHECK_LE(test_resident_bytes() - before, 1 << 20);

    CHECK_OK(twill_chan_close(busy));
    CHECK_OK(must_join(sender));
    twill_chan_free(quiet);
    twill_chan_free(busy);
}

static void bad_cases_are_refused_before_any_is_performed(void)
{
    twill_chan *chan = must_make_chan(sizeof(int), 1);
    int item = 0;
    twill_case cases[] = {send_case(chan, &item), {.chan = chan, .op = 99, .item = &item}};
    CHECK_EQ(twill_select(cases, 2, TWILL_NOWAIT), -EINVAL);
    cases[1] = recv_case(chan, NULL);
    CHECK_EQ(twill_select(cases, 2, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_select(NULL, 1, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_select(cases, TWILL_MAX_CASES + 1, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_chan_length(chan), 0);
    twill_chan_free(chan);
}

static int select_either(void *chans)
{
    twill_chan **both = chans;
    int item = 0;
    twill_case cases[] = {recv_case(both[0], &item), recv_case(both[1], &item)};
    return twill_select(cases, COUNT_OF(cases), TWILL_FOREVER);
}

/* Otherwise that channel's item would stay, with its one wake spent. */
static void a_select_that_is_woken_to_try_again_starts_with_that_case(void)
{
    twill_chan *chans[] = {must_make_chan(sizeof(int), 1), must_make_chan(sizeof(int), 1)};
    for (int round = 0; round < 40; round++) {
        twill_fiber *selector = spawn_until_blocked(select_either, (void *)chans);
        struct park_stack *receivers = &chans[0]->sleepers[RING_RECV];
        buffered_wake_to_retry(chans[0], park_stack_wake(receivers, 1).first);
        for (size_t i = 0; i < COUNT_OF(chans); i++)
            CHECK_OK(twill_chan_send(chans[i], &round, TWILL_NOWAIT));
        CHECK_EQ(must_join(selector), 0);
        CHECK_EQ(recv_int(chans[1]), round);
    }
    twill_chan_free(chans[0]);
    twill_chan_free(chans[1]);
}

struct juggler {
    twill_chan *chans[2];
    bool has_moved;
};

/* A select asks this between its other cases. The item is in one channel or both throughout. */
static bool move_item_once(void *state, int op)
{
    (void)op;
    struct juggler *juggler = state;
    if (!juggler->has_moved) {
        CHECK_OK(twill_chan_send(juggler->chans[1], &(int){1}, TWILL_NOWAIT));
        CHECK_OK(twill_chan_recv(juggler->chans[0], &(int){0}, TWILL_NOWAIT));
    }
    juggler->has_moved = true;
    return false;
}

static void a_select_finds_an_item_that_moves_between_its_cases(void)
{
    static const twill_io_ops ops = {.size = sizeof ops, .ready = move_item_once};
    struct juggler juggler = {{must_make_chan(sizeof(int), 1), must_make_chan(sizeof(int), 1)}, 0};
    twill_io *io = NULL;
    CHECK_OK(twill_io_new(&io, &ops, &juggler, NULL));
    int item = 0;
    twill_case cases[] = {recv_case(juggler.chans[0], &item),
                          recv_case(juggler.chans[1], &item),
                          {.io = io, .op = TWILL_READABLE}};
    /* One order in six passes the item by. */
    for (int round = 0; round < 200; round++) {
        juggler.has_moved = false;
        send_int(juggler.chans[0], 1);
        CHECK_GE(twill_select(cases, COUNT_OF(cases), TWILL_NOWAIT), 0);
    }
    CHECK_OK(twill_close(io));
    twill_chan_free(juggler.chans[0]);
    twill_chan_free(juggler.chans[1]);
}

static bool is_ready_once_asked(void *asked, int op)
{
    (void)op;
    return ++*(int *)asked > 1;
}

static void a_select_asks_its_handles_again_before_it_gives_up(void)
{
    static const twill_io_ops ops = {.size = sizeof ops, .ready = is_ready_once_asked};
    int asked[2] = {0};
    twill_case cases[] = {{.op = TWILL_READABLE}, {.op = TWILL_READABLE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_OK(twill_io_new(&cases[i].io, &ops, &asked[i], NULL));
    CHECK_GE(twill_select(cases, COUNT_OF(cases), TWILL_NOWAIT), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_OK(twill_close(cases[i].io));
}

struct late_item {
    twill_chan *chan;
    twill_time deadline;
};

static int send_at_the_deadline(void *arg)
{
    const struct late_item *late = arg;
    CHECK_OK(twill_sleep_until(late->deadline));
    return send_one(late->chan);
}

static int select_until_the_item_is_due(void *unused)
{
    (void)unused;
    struct late_item late = {must_make_chan(sizeof(int), 1), twill_after(TWILL_MS)};
    twill_chan *quiet = must_make_chan(sizeof(int), 0);
    twill_fiber *sender = must_spawn(send_at_the_deadline, &late);
    int item = 0;
    twill_case cases[] = {recv_case(late.chan, &item), recv_case(quiet, &item)};
    /* By the ring, since twill_chan_length would let the sender run. */
    if (twill_select(cases, COUNT_OF(cases), late.deadline) == -ETIMEDOUT)
        CHECK_EQ(ring_length(&late.chan->ring), 0);
    CHECK_OK(must_join(sender));
    twill_chan_free(late.chan);
    twill_chan_free(quiet);
    return 0;
}

static void a_select_whose_deadline_passes_looks_once_more(void)
{
    CHECK_OK(
        twill_explore(select_until_the_item_is_due, NULL, TWILL_EXPLORE_OPTIONS(.seeds = 100)));
}

int main(void)
{
    const struct test tests[] = {
        TEST(exactly_one_ready_case_is_performed),
        FIBER_TEST(exactly_one_ready_case_is_performed, 1),
        TEST(ready_cases_are_chosen_evenly_wherever_they_stand),
        FIBER_TEST(ready_cases_are_chosen_evenly_wherever_they_stand, 1),
        FIBER_TEST(closing_a_channel_completes_its_case_with_epipe, 1),
        TEST(with_no_live_case_select_waits_for_its_deadline),
        FIBER_TEST(with_no_live_case_select_waits_for_its_deadline, 1),
        FIBER_TEST(a_select_does_not_meet_itself, 1),
        FIBER_TEST(two_selects_on_one_rendezvous_always_take_opposite_sides, 2),
        FIBER_TEST(a_select_that_picks_one_channel_strands_nobody_on_the_other, 1),
        FIBER_TEST(a_select_over_the_most_cases_finds_the_ready_one, 1),
        FIBER_TEST(a_select_over_eight_cases_waits_without_allocating, 1),
        FIBER_TEST(passing_a_quiet_channel_ten_million_times_keeps_memory_flat, 1),
        FIBER_TEST(a_select_that_is_woken_to_try_again_starts_with_that_case, 1),
        FIBER_TEST(a_select_finds_an_item_that_moves_between_its_cases, 1),
        TEST(a_select_asks_its_handles_again_before_it_gives_up),
        TEST(a_select_whose_deadline_passes_looks_once_more),
        TEST(bad_cases_are_refused_before_any_is_performed),
    };
    return RUN_TESTS(tests);
}
