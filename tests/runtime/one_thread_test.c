/*
 * twill leaves out locked instructions while the process has one thread. The watchdog is a second
 * thread, so here it watches a fresh copy of this program, which has none.
 */
#include <string.h>
#include <sys/single_threaded.h>

#include "support/bodies.h"
#include "support/rally.h"

enum { TRADERS = 6, TOKENS = 3 };

struct market {
    twill_chan *tokens;
    twill_mutex mutex;
    twill_sem sem;
    size_t trades;
    size_t quota;
};

static int trade(void *arg)
{
    struct market *market = arg;
    for (size_t i = 0; i < market->quota; i++) {
        const int token = recv_int(market->tokens);
        CHECK_OK(twill_sem_acquire(&market->sem, 1, TWILL_FOREVER));
        twill_mutex_lock(&market->mutex);
        const size_t trades = market->trades;
        if (i % 4 == 0)
            CHECK_OK(must_join(must_spawn(do_nothing, NULL)));
        market->trades = trades + 1;
        twill_mutex_unlock(&market->mutex);
        twill_sem_release(&market->sem, 1);
        send_int(market->tokens, token);
    }
    return 0;
}

static size_t trades_so_far(struct market *market)
{
    twill_mutex_lock(&market->mutex);
    const size_t trades = market->trades;
    twill_mutex_unlock(&market->mutex);
    return trades;
}

static void gain_threads_midway(void)
{
    a_rally_keeps_each_players_count_and_errno();
    struct market market = {.tokens = must_make_chan(sizeof(int), TOKENS),
                            .quota = test_scaled(20000)};
    twill_sem_release(&market.sem, 2);
    for (int i = 0; i < TOKENS; i++)
        send_int(market.tokens, 1 << i);
    twill_fiber *traders[TRADERS];
    for (int i = 0; i < TRADERS; i++)
        traders[i] = must_spawn(trade, &market);
    YIELD_UNTIL(trades_so_far(&market) >= market.quota);
    CHECK(__libc_single_threaded || test_under_tsan());

    CHECK_OK(twill_runtime_resize(twill_runtime_self(), 4));
    twill_runtime *other = must_start_runtime(1);
    CHECK_OK(twill_call(other, trade, &market));
    CHECK_OK(twill_runtime_free(other));

    for (int i = 0; i < TRADERS; i++)
        CHECK_OK(must_join(traders[i]));
    CHECK_EQ(market.trades, (TRADERS + 1) * market.quota);
    CHECK_EQ(drain_permits(&market.sem), 2);
    int tokens = 0;
    while (twill_chan_length(market.tokens) > 0)
        tokens += recv_int(market.tokens);
    CHECK_EQ(tokens, (1 << TOKENS) - 1);
    twill_chan_free(market.tokens);
}

static void nothing_is_lost_when_a_lone_thread_gains_company_under_load(void)
{
    SKIP_IF(test_under_qemu() || test_under_valgrind(), "the program cannot start itself");
    struct test_child child;
    test_exec(&child, (const char *[]){"/proc/self/exe", "alone", NULL});
    CHECK_EXIT(&child, 0);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "alone") == 0) {
        run_in_runtime(gain_threads_midway, TWILL_OPTIONS(.workers = 1));
        return 0;
    }
    const struct test tests[] = {
        TEST(nothing_is_lost_when_a_lone_thread_gains_company_under_load),
    };
    return RUN_TESTS(tests);
}
