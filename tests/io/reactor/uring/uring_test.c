/* Taking requests back from a uring, when the first cancel misses. */
#include "io/fixtures.h"
#include "io/handle.h"
#include "io/reactor/uring/uring.h"
#include "io/uring_call.h"

struct reading {
    struct uring *uring;
    twill_io *io;
    struct uring_request request;
};

static int queue_and_wait(void *arg)
{
    struct reading *const reading = arg;
    const struct operation operation = {OP_RECV, .buffer = &(char){0}, .length = 1};
    uring_start(reading->uring, &reading->request, reading->io->fd, &operation, reading->io);
    CHECK_OK(wait_block(wait_self(), WAIT_UNTIL_SIGNALLED, TWILL_FOREVER));
    return reading->request.result;
}

/* No worker owns this uring, so nothing else submits its requests. */
static void check_takes_back(void (*take_back)(struct reading *))
{
    struct event_set set = {0};
    struct reading reading = {0};
    CHECK_OK(event_set_open(&set));
    const int refusal = uring_new(&reading.uring, &set, 0, 4);
    if (refusal)
        event_set_close(&set);
    SKIP_IF(refusal, "io_uring is not available");
    const struct pair pair = udp_pair_with_a_timestamp();
    reading.io = pair.near;

    twill_fiber *const reader = spawn_until_waiting(queue_and_wait, &reading);
    take_back(&reading);
    const int result = must_join(reader);
    CHECK(result == -ECANCELED || result == -EINTR);

    close_pair(pair);
    uring_delete(reading.uring, -1);
    event_set_close(&set);
}

static void withdraw(struct reading *reading)
{
    uring_withdraw(reading->uring, &reading->request);
}

static void recall(struct reading *reading)
{
    uring_recall(reading->uring);
}

static void a_withdrawal_ends_a_request_that_its_first_cancel_misses(void)
{
    check_takes_back(withdraw);
}

static void a_recall_ends_a_request_that_its_first_cancel_misses(void)
{
    check_takes_back(recall);
}

static void a_deadline_ends_a_request_that_its_first_cancel_misses(void)
{
    struct uring_set *const urings = urings_of_caller(TWILL_FOREVER);
    SKIP_IF(!urings, "the backend is not uring");
    const struct pair pair = udp_pair_with_a_timestamp();
    const struct operation operation = {OP_RECV, .buffer = &(char){0}, .length = 1};
    struct uring *const uring = uring_set_own(urings);
    CHECK(uring);
    (void)io_poller_use(wait_self()->scheduler);
    for (twill_time patience = 0; patience < TWILL_MS; patience = 2 * patience + 1) {
        struct uring_request request;
        uring_start(uring, &request, pair.near->fd, &operation, pair.near);
        CHECK_EQ(wait_block(wait_self(), WAIT_UNTIL_SIGNALLED, twill_after(patience)), -ETIMEDOUT);
        uring_finish(uring, &request);
        CHECK(request.result == -ECANCELED || request.result == -EINTR);
    }
    close_pair(pair);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_withdrawal_ends_a_request_that_its_first_cancel_misses, 1),
        FIBER_TEST(a_recall_ends_a_request_that_its_first_cancel_misses, 1),
        FIBER_TEST(a_deadline_ends_a_request_that_its_first_cancel_misses, 1),
    };
    return RUN_TESTS(tests);
}
