/* Deadlines, slow and silent peers, and the ways to close, mostly in virtual time. */
#include <stdlib.h>

#include "rig.h"

enum { HUGE_SIZE = 12 << 20 }; /* more than sockets hold */

/* A connection whose server end the test's own fiber uses. */
struct pair {
    struct rig rig;
    twill_websocket *ws;
    twill_io *raw;
};

static twill_chan *lent;
static twill_chan *returned;

static int lend(twill_websocket *ws)
{
    int result = 0;
    CHECK_OK(twill_chan_send(lent, (void *)&ws, TWILL_FOREVER));
    twill_shield();
    CHECK_OK(twill_chan_recv(returned, &result, TWILL_FOREVER));
    twill_unshield();
    return result;
}

static void open_pair(struct pair *pair)
{
    lent = must_make_chan(sizeof(void *), 1);
    returned = must_make_chan(sizeof(int), 1);
    *pair = (struct pair){.rig = {.talk = lend}};
    rig_start(&pair->rig);
    pair->raw = hand_open(&pair->rig, "");
    CHECK_OK(twill_chan_recv(lent, (void *)&pair->ws, TWILL_FOREVER));
}

static void close_pair(struct pair *pair)
{
    (void)twill_close(pair->raw);
    CHECK_OK(twill_chan_send(returned, &(int){0}, TWILL_FOREVER));
    rig_stop(&pair->rig);
    twill_chan_free(lent);
    twill_chan_free(returned);
}

static int receive_by(twill_websocket *ws, twill_time deadline)
{
    const char *data;
    size_t size;
    return twill_websocket_receive(ws, &data, &size, deadline);
}

static int receive_one(void *ws)
{
    return receive_by(ws, TWILL_FOREVER);
}

static int send_late(void *ws)
{
    return twill_websocket_send(ws, TEXT, BYTES("late"), TWILL_FOREVER);
}

static int send_huge(void *ws)
{
    char *const huge = rig_noise(HUGE_SIZE);
    const int result = twill_websocket_send(ws, BINARY, huge, HUGE_SIZE, TWILL_FOREVER);
    free(huge);
    return result;
}

static void expect_huge(twill_io *raw)
{
    char *const huge = rig_noise(HUGE_SIZE);
    hand_expect(raw, 0x82, huge, HUGE_SIZE);
    free(huge);
}

static int64_t seconds_since(twill_time start)
{
    return (twill_now() - start + TWILL_SEC / 2) / TWILL_SEC;
}

static void check_end(twill_websocket *ws, int code, const char *part)
{
    const char *reason;
    CHECK_EQ(twill_websocket_close_code(ws, &reason), code);
    CHECK_CONTAINS(reason, part);
}

static void a_receive_that_is_cut_short_loses_nothing(void)
{
    struct pair pair;
    open_pair(&pair);
    uint8_t bytes[64];
    size_t size = hand_format(bytes, 0x01, BYTES("one \xc3"));
    size += hand_format(bytes + size, 0x80, BYTES("\xa9 two"));
    for (size_t i = 0; i < size; i++) {
        CHECK_EQ(receive_by(pair.ws, twill_after(100 * TWILL_MS)), -ETIMEDOUT);
        CHECK_EQ(receive_by(pair.ws, TWILL_NOWAIT), -ETIMEDOUT);
        twill_interrupt_self();
        CHECK_EQ(receive_by(pair.ws, TWILL_FOREVER), -EINTR);
        hand_write(pair.raw, bytes + i, 1);
    }
    rig_expect(pair.ws, TEXT, BYTES("one \xc3\xa9 two"));
    check_end(pair.ws, 0, "");
    close_pair(&pair);
}

static void a_send_that_is_cut_short_takes_all_or_nothing(void)
{
    struct pair pair;
    open_pair(&pair);
    char *const huge = rig_noise(HUGE_SIZE);
    CHECK_OK(twill_websocket_send(pair.ws, BINARY, huge, HUGE_SIZE, twill_after(TWILL_MS)));
    free(huge);
    CHECK_EQ(twill_websocket_send(pair.ws, TEXT, BYTES("lost"), twill_after(TWILL_MS)), -ETIMEDOUT);
    expect_huge(pair.raw);
    CHECK_OK(send_late(pair.ws));
    hand_expect(pair.raw, 0x81, BYTES("late"));
    close_pair(&pair);
}

static void bad_arguments_send_nothing(void)
{
    struct pair pair;
    open_pair(&pair);
    twill_websocket *const ws = pair.ws;
    char text[127] = "";
    memset(text, 'a', 124);
    CHECK_EQ(twill_websocket_send(ws, TEXT, BYTES("\xff"), TWILL_FOREVER), -EILSEQ);
    CHECK_EQ(twill_websocket_send(ws, TEXT, BYTES("\xc3"), TWILL_FOREVER), -EILSEQ);
    CHECK_EQ(twill_websocket_send(ws, CONTINUE, BYTES("a"), TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_websocket_send(ws, 0, BYTES("a"), TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_websocket_send(ws, TEXT, NULL, 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_websocket_ping(ws, text, 126, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_websocket_shutdown(ws, 1005, NULL), -EINVAL);
    CHECK_EQ(twill_websocket_shutdown(ws, 1000, "\xff"), -EINVAL);
    CHECK_EQ(twill_websocket_shutdown(ws, 1000, text), -EINVAL);
    CHECK_OK(twill_websocket_send(ws, TEXT, NULL, 0, TWILL_FOREVER));
    hand_expect(pair.raw, 0x81, BYTES(""));
    close_pair(&pair);
}

static void other_messages_wait_for_the_last_fragment(void)
{
    struct pair pair;
    open_pair(&pair);
    CHECK_OK(twill_websocket_send(pair.ws, TEXT | MORE, BYTES("\xc3"), TWILL_FOREVER));
    twill_fiber *const other = must_spawn(send_late, pair.ws);
    CHECK_OK(twill_sleep(TWILL_SEC));
    CHECK_OK(twill_websocket_ping(pair.ws, BYTES("p"), TWILL_FOREVER));
    CHECK_EQ(twill_websocket_send(pair.ws, CONTINUE, BYTES("a"), TWILL_FOREVER), -EILSEQ);
    CHECK_OK(twill_websocket_send(pair.ws, CONTINUE, BYTES("\xa9"), TWILL_FOREVER));
    hand_expect(pair.raw, 0x01, BYTES("\xc3"));
    hand_expect(pair.raw, 0x89, BYTES("p"));
    hand_expect(pair.raw, 0x80, BYTES("\xa9"));
    hand_expect(pair.raw, 0x81, BYTES("late"));
    CHECK_OK(must_join(other));
    close_pair(&pair);
}

static void a_close_frees_those_who_wait_for_a_fragment(void)
{
    struct pair pair;
    open_pair(&pair);
    CHECK_OK(twill_websocket_send(pair.ws, TEXT | MORE, BYTES("a"), TWILL_FOREVER));
    twill_fiber *const other = must_spawn(send_late, pair.ws);
    hand_send(pair.raw, 0x88, BYTES("\x0f\xa1going"));
    CHECK_EQ(receive_one(pair.ws), 0);
    CHECK_EQ(receive_one(pair.ws), 0);
    check_end(pair.ws, 4001, "going");
    CHECK_EQ(must_join(other), -EPIPE);
    CHECK_EQ(twill_websocket_send(pair.ws, CONTINUE, BYTES("b"), TWILL_FOREVER), -EPIPE);
    CHECK_OK(twill_websocket_close(pair.ws));
    close_pair(&pair);
}

static void pings_behind_a_blocked_writer_get_one_pong(void)
{
    struct pair pair;
    open_pair(&pair);
    twill_fiber *const writer = must_spawn(send_huge, pair.ws);
    twill_case has_begun = {.io = pair.raw, .op = TWILL_READABLE};
    CHECK_EQ(twill_select(&has_begun, 1, TWILL_FOREVER), 0);
    twill_fiber *const reader = must_spawn(receive_one, pair.ws);
    for (int i = 0; i <= 5000; i++)
        hand_send(pair.raw, 0x89, &i, sizeof i);
    hand_send(pair.raw, 0x81, BYTES("through"));
    CHECK_EQ(must_join(reader), TEXT);
    expect_huge(pair.raw);
    hand_expect(pair.raw, 0x8A, &(int){5000}, sizeof(int));
    CHECK_OK(must_join(writer));
    close_pair(&pair);
}

static int flood_with_pongs(void *raw)
{
    static uint8_t frames[6 * 10000];
    for (size_t size = 0; size < sizeof frames;)
        size += hand_format(frames + size, 0x8A, "", 0);
    while (twill_write(raw, frames, sizeof frames, TWILL_FOREVER) == sizeof frames)
        continue;
    return 0;
}

static void a_flood_does_not_hold_a_receive_past_its_deadline(void)
{
    struct pair pair;
    open_pair(&pair);
    twill_fiber *const flooder = must_spawn(flood_with_pongs, pair.raw);
    CHECK_EQ(receive_by(pair.ws, twill_after(20 * TWILL_MS)), -ETIMEDOUT);
    twill_cancel(flooder);
    CHECK_OK(must_join(flooder));
    close_pair(&pair);
}

static void a_peer_is_kept_for_as_long_as_it_answers_pings(void)
{
    struct pair pair;
    open_pair(&pair);
    const twill_time start = twill_now();
    twill_fiber *const reader = must_spawn(receive_one, pair.ws);
    for (int i = 1; i <= 10; i++) {
        hand_expect(pair.raw, 0x89, BYTES(""));
        hand_send(pair.raw, 0x8A, BYTES(""));
    }
    CHECK_GE(seconds_since(start), 300);
    const twill_time last_answer = twill_now();
    CHECK_EQ(must_join(reader), -ECONNABORTED);
    CHECK_EQ(seconds_since(last_answer), 60);
    check_end(pair.ws, 1006, "ping");
    CHECK_EQ(send_late(pair.ws), -EPIPE);
    close_pair(&pair);
}

static void short_receives_also_find_a_silent_peer(void)
{
    struct pair pair;
    open_pair(&pair);
    const twill_time start = twill_now();
    while (receive_by(pair.ws, twill_after(TWILL_SEC)) == -ETIMEDOUT)
        continue;
    CHECK_EQ(seconds_since(start), 60);
    CHECK_EQ(twill_websocket_close(pair.ws), -ECONNABORTED);
    close_pair(&pair);
}

static void a_peer_that_reads_slowly_is_not_taken_for_dead(void)
{
    struct pair pair;
    open_pair(&pair);
    twill_fiber *const reader = must_spawn(receive_one, pair.ws);
    twill_fiber *const writer = must_spawn(send_huge, pair.ws);
    static char bytes[8192];
    for (const twill_time start = twill_now(); seconds_since(start) < 200;) {
        CHECK_GE(twill_read(pair.raw, bytes, sizeof bytes, TWILL_FOREVER), 1);
        CHECK_OK(twill_sleep(200 * TWILL_MS));
    }
    hand_send(pair.raw, 0x81, BYTES("here"));
    CHECK_EQ(must_join(reader), TEXT);
    twill_cancel(writer);
    CHECK_OK(must_join(writer));
    close_pair(&pair);
}

static void a_frame_that_trickles_times_out(void)
{
    struct pair pair;
    open_pair(&pair);
    const twill_time start = twill_now();
    hand_write(pair.raw, BYTES("\x82\xfe\x10\x00mask"));
    while (receive_by(pair.ws, twill_after(7 * TWILL_SEC)) == -ETIMEDOUT)
        hand_write(pair.raw, BYTES("x"));
    CHECK_EQ(seconds_since(start), 30);
    check_end(pair.ws, 1006, "too slowly");
    close_pair(&pair);
}

static void a_peer_that_does_not_read_times_out(void)
{
    struct pair pair;
    open_pair(&pair);
    const twill_time start = twill_now();
    CHECK_EQ(send_huge(pair.ws), -ECONNABORTED);
    CHECK_GE(seconds_since(start), 30);
    CHECK_LE(seconds_since(start), 61);
    CHECK_EQ(receive_one(pair.ws), -ECONNABORTED);
    close_pair(&pair);
}

static void a_peer_that_leaves_without_a_close_is_an_error(void)
{
    struct pair pair;
    open_pair(&pair);
    CHECK_OK(twill_shutdown(pair.raw, SHUT_WR, TWILL_FOREVER));
    CHECK_EQ(receive_one(pair.ws), -ECONNRESET);
    check_end(pair.ws, 1006, "without a close");
    close_pair(&pair);
}

static void after_a_shutdown_the_reader_gets_what_was_on_its_way(void)
{
    struct pair pair;
    open_pair(&pair);
    CHECK_OK(twill_websocket_shutdown(pair.ws, 4000, "done"));
    CHECK_EQ(twill_websocket_shutdown(pair.ws, 1000, NULL), -EPIPE);
    CHECK_EQ(send_late(pair.ws), -EPIPE);
    hand_send(pair.raw, 0x81, BYTES("last"));
    hand_expect(pair.raw, 0x88,
                "\x0f\xa0"
                "done",
                6);
    hand_send(pair.raw, 0x88, BYTES(""));
    rig_expect(pair.ws, TEXT, BYTES("last"));
    CHECK_EQ(receive_one(pair.ws), 0);
    check_end(pair.ws, 1005, "");
    CHECK_OK(twill_websocket_close(pair.ws));
    CHECK_EQ(twill_read(pair.raw, &(char){0}, 1, TWILL_FOREVER), 0);
    close_pair(&pair);
}

static void an_unanswered_shutdown_wakes_the_reader(void)
{
    struct pair pair;
    open_pair(&pair);
    twill_fiber *const reader = must_spawn(receive_one, pair.ws);
    CHECK_OK(twill_sleep(TWILL_SEC));
    const twill_time start = twill_now();
    CHECK_OK(twill_websocket_shutdown(pair.ws, 1000, NULL));
    CHECK_EQ(must_join(reader), -ECONNABORTED);
    CHECK_EQ(seconds_since(start), 5);
    close_pair(&pair);
}

static void an_unanswered_close_gives_up(void)
{
    struct pair pair;
    open_pair(&pair);
    const twill_time start = twill_now();
    CHECK_EQ(twill_websocket_close(pair.ws), -ECONNABORTED);
    CHECK_EQ(seconds_since(start), 5);
    hand_expect(pair.raw, 0x88, BYTES("\x03\xe8"));
    close_pair(&pair);
}

static int return_as_told(twill_websocket *ws)
{
    return receive_one(ws) == TEXT ? 0 : -EIO;
}

static void a_handler_that_returns_is_closed_for(void)
{
    struct rig rig = {.talk = return_as_told};
    rig_start(&rig);
    for (int fails = 0; fails < 2; fails++) {
        twill_io *const raw = hand_open(&rig, "");
        hand_send(raw, fails ? 0x82 : 0x81, BYTES(""));
        hand_send(raw, 0x88, BYTES(""));
        hand_expect_close(raw, fails ? 1011 : 1000);
    }
    rig_stop(&rig);
}

static int echo_and_close(twill_websocket *ws)
{
    CHECK_EQ(rig_echo(ws), -ECANCELED);
    return twill_websocket_close(ws);
}

static void a_stop_says_going_away_and_waits_little_for_an_answer(void)
{
    for (int closes = 0; closes < 2; closes++) {
        struct rig rig = {.talk = closes ? echo_and_close : rig_echo};
        rig_start(&rig);
        twill_io *const polite = hand_open(&rig, "");
        twill_io *const mute = hand_open(&rig, "");
        const twill_time start = twill_now();
        twill_http_stop(rig.server, TWILL_FOREVER);
        hand_expect(polite, 0x88, BYTES("\x03\xe9"));
        hand_send(polite, 0x88, BYTES("\x03\xe9"));
        CHECK_EQ(twill_read(polite, &(char){0}, 1, TWILL_FOREVER), 0);
        CHECK_OK(twill_close(polite));
        rig_stop(&rig);
        CHECK_EQ(seconds_since(start), 1);
        hand_expect_close(mute, 1001);
    }
}

int main(void)
{
    const struct test tests[] = {
        SIMULATED_TEST(a_receive_that_is_cut_short_loses_nothing),
        SIMULATED_TEST(a_send_that_is_cut_short_takes_all_or_nothing),
        FIBER_TEST(a_send_that_is_cut_short_takes_all_or_nothing, 4),
        SIMULATED_TEST(bad_arguments_send_nothing),
        SIMULATED_TEST(other_messages_wait_for_the_last_fragment),
        SIMULATED_TEST(a_close_frees_those_who_wait_for_a_fragment),
        FIBER_TEST(pings_behind_a_blocked_writer_get_one_pong, 4),
        FIBER_TEST(a_flood_does_not_hold_a_receive_past_its_deadline, 2),
        SIMULATED_TEST(a_peer_is_kept_for_as_long_as_it_answers_pings),
        SIMULATED_TEST(short_receives_also_find_a_silent_peer),
        SIMULATED_TEST(a_peer_that_reads_slowly_is_not_taken_for_dead),
        SIMULATED_TEST(a_frame_that_trickles_times_out),
        SIMULATED_TEST(a_peer_that_does_not_read_times_out),
        SIMULATED_TEST(a_peer_that_leaves_without_a_close_is_an_error),
        SIMULATED_TEST(after_a_shutdown_the_reader_gets_what_was_on_its_way),
        SIMULATED_TEST(an_unanswered_shutdown_wakes_the_reader),
        SIMULATED_TEST(an_unanswered_close_gives_up),
        SIMULATED_TEST(a_handler_that_returns_is_closed_for),
        SIMULATED_TEST(a_stop_says_going_away_and_waits_little_for_an_answer),
    };
    return RUN_TESTS(tests);
}
