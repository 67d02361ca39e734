/* Taking requests back from a ring that no worker owns, so that nothing else submits them. */
#include "io/fixtures.h"
#include "io/uring/ring.h"

struct send {
    struct ring *ring;
    twill_io *io;
    struct request request;
};

static int queue_and_wait(void *arg)
{
    struct send *const send = arg;
    const struct operation operation = {OP_SEND, .buffer = &(char){'x'}, .length = 1};
    ring_start(send->ring, &send->request, send->io, &operation);
    CHECK_OK(wait_block(wait_self(), WAIT_UNTIL_SIGNALLED, TWILL_FOREVER));
    return send->request.result;
}

static void check_takes_back(void (*take_back)(struct send *))
{
    struct event_set set = {0};
    struct send send = {0};
    CHECK_OK(event_set_open(&set));
    const int refusal = ring_new(&send.ring, &set, 0, 4);
    if (refusal)
        event_set_close(&set);
    SKIP_IF(refusal, "io_uring is not available");
    const struct pair pair = full_half_closed_pair();
    send.io = pair.far;

    twill_fiber *const sender = spawn_until_waiting(queue_and_wait, &send);
    take_back(&send);
    const int result = must_join(sender);
    CHECK(result == -ECANCELED || result == -EINTR);

    close_pair(pair);
    ring_delete(send.ring, -1);
    event_set_close(&set);
}

static void withdraw(struct send *send)
{
    ring_withdraw(send->ring, &send->request);
}

static void recall(struct send *send)
{
    ring_recall(send->ring);
}

static void a_withdrawal_ends_a_request_that_its_first_cancel_misses(void)
{
    check_takes_back(withdraw);
}

static void a_recall_ends_a_request_that_its_first_cancel_misses(void)
{
    check_takes_back(recall);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_withdrawal_ends_a_request_that_its_first_cancel_misses, 1),
        FIBER_TEST(a_recall_ends_a_request_that_its_first_cancel_misses, 1),
    };
    return RUN_TESTS(tests);
}
