/*
 * A simulated connection gives what the kernel's does. Each plan runs as system calls, and its
 * steps on the link are then replayed in a simulation. Only how much one call moves may differ.
 */
#include <inttypes.h>
#include <poll.h>

#include "buffers.h"
#include "folder.h"
#include "run.h"
#include "support/dialogue.h"

/* Longer than a packet and the answer to it take. */
#define SETTLING_TIME (20 * TWILL_MS)

enum { MOST_PEEKS = 64 };

struct replay {
    struct plan plan;
    struct transcript expected;
    struct handle ends[LINK_ENDS];
};

static void open_ends(struct replay *replay)
{
    twill_io *listener;
    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_listen(&listener, replay->plan.setting->link == LINK_TCP ? ":0" : "unix:@link"));
    CHECK_OK(twill_io_local_address(listener, address, sizeof address));
    replay->ends[0].io = dial(address);
    CHECK_OK(twill_accept(listener, &replay->ends[1].io, TWILL_FOREVER));
    CHECK_OK(twill_close(listener));
}

/* A real link may have had less room. */
static void shorten(struct request *request, size_t size)
{
    for (size_t i = 0; i < request->message.msg_iovlen; i++) {
        struct iovec *const piece = &request->message.msg_iov[i];
        piece->iov_len = piece->iov_len < size ? piece->iov_len : size;
        size -= piece->iov_len;
    }
}

static ssize_t read_up_to(struct request *request, ssize_t expected)
{
    ssize_t total = default_way.call(request);
    for (int i = 0; request->flags & MSG_PEEK && total > 0 && total < expected && i < MOST_PEEKS;
         i++)
        total = default_way.call(request);
    for (ssize_t got = total; got > 0 && total < expected; total += got) {
        request_advance(request, (size_t)got);
        got = default_way.call(request);
    }
    return total;
}

static ssize_t make_call(struct handle *end, const struct step *step, ssize_t expected)
{
    struct iovec vector[MOST_PIECES];
    buffers_lay_out(step, vector);
    struct request request = {.call = step->call,
                              .handle = end,
                              .flags = step->flags,
                              .message = {.msg_iov = vector, .msg_iovlen = step->pieces},
                              .deadline = TWILL_NOWAIT};
    if (step_has(step, READS))
        return read_up_to(&request, expected);
    if (step_has(step, WRITES) && expected > 0)
        shorten(&request, (size_t)expected);
    return step_has(step, WRITES) && expected == -ETIMEDOUT ? expected : default_way.call(&request);
}

static bool readiness_matches(const struct replay *replay, const struct world_state *expected)
{
    bool matches = true;
    for (size_t end = 0; end < LINK_ENDS; end++) {
        twill_case readable = {.io = replay->ends[end].io, .op = TWILL_READABLE};
        matches &= !readable.io || (twill_select(&readable, 1, TWILL_NOWAIT) == 0) ==
                                       ((expected->slots[end].events & POLLIN) != 0);
    }
    return matches;
}

static bool is_replayed(const struct replay *replay, size_t index)
{
    return replay->expected.outcomes[index].was_made && replay->plan.steps[index].slot < LINK_ENDS;
}

static _Noreturn void report(const struct replay *replay, size_t last, ssize_t result)
{
    for (size_t i = 0; i <= last; i++) {
        if (!is_replayed(replay, i))
            continue;
        step_print(stderr, &replay->plan.steps[i]);
        fputs(" = ", stderr);
        result_print(stderr, replay->expected.outcomes[i].result);
        fputs("\n", stderr);
    }
    folder_remove();
    FAIL("the last step's result (%zd), bytes or readiness differ in plan %zu of "
         "TWILL_TEST_SEED=%" PRIu64,
         result, replay->plan.number, test_seed());
}

static int replay_plan(void *arg)
{
    struct replay *const replay = arg;
    open_ends(replay);
    for (size_t i = 0; i < replay->plan.length; i++) {
        if (!is_replayed(replay, i))
            continue;
        const struct step *const step = &replay->plan.steps[i];
        const struct outcome *const expected = &replay->expected.outcomes[i];
        const ssize_t result = make_call(&replay->ends[step->slot], step, expected->result);
        if (step->call == CALL_CLOSE)
            replay->ends[step->slot].io = NULL;
        CHECK_OK(twill_sleep(SETTLING_TIME));
        const bool has_read = result >= 0 && step_has(step, READS);
        if (result != expected->result || !readiness_matches(replay, &expected->state) ||
            (has_read && buffers_digest(step, (size_t)result) != expected->digest))
            report(replay, i, result);
    }
    return twill_close(replay->ends[0].io) | twill_close(replay->ends[1].io);
}

static void compare(enum link link, unsigned weight_of_data)
{
    static struct replay replay;
    static const char *const paths[] = {"data", NULL};
    const unsigned each = weight_of_data;
    const unsigned weights[CALL_COUNT] = {
        [CALL_READ] = 2 * each,  [CALL_READV] = each,  [CALL_RECVMSG] = each,
        [CALL_WRITE] = 2 * each, [CALL_WRITEV] = each, [CALL_SENDMSG] = each,
        [CALL_CLOSE] = 1,        [CALL_SHUTDOWN] = 2};
    const struct setting setting = {"simulated", 40, weights, paths, .link = link};
    CHECK(folder_make(false));
    for (size_t number = 0; number < test_scaled(setting.plans); number++) {
        plan_make(&replay.plan, &setting, number);
        run_reference(&replay.plan, &replay.expected);
        CHECK_OK(twill_simulate(replay_plan, &replay, test_seed() + number));
    }
    folder_remove();
}

static void tcp_carries_bytes_as_the_kernel_does(void)
{
    compare(LINK_TCP, 8);
}

static void tcp_ends_as_the_kernel_does(void)
{
    compare(LINK_TCP, 1);
}

static void unix_streams_carry_bytes_as_the_kernel_does(void)
{
    compare(LINK_UNIX_STREAM, 8);
}

static void unix_streams_end_as_the_kernel_does(void)
{
    compare(LINK_UNIX_STREAM, 1);
}

int main(void)
{
    const struct test tests[] = {
        TEST(tcp_carries_bytes_as_the_kernel_does),
        TEST(tcp_ends_as_the_kernel_does),
        TEST(unix_streams_carry_bytes_as_the_kernel_does),
        TEST(unix_streams_end_as_the_kernel_does),
    };
    run_prepare();
    return RUN_TESTS(tests);
}
