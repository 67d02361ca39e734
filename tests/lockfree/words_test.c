/* The protocols of one word, on one thread: the verdict, the join word and the inbox. */
#include "lockfree/inbox.h"
#include "lockfree/join_word.h"
#include "lockfree/verdict.h"
#include "support/test.h"

static void a_verdict_is_won_once_for_each_opening(void)
{
    struct verdict verdict = {.serial = UINT32_MAX - 2 * VERDICT_SERIAL_STEP + 1};
    for (unsigned i = 0; i < 4; i++) {
        CHECK(!verdict_claim(&verdict));
        verdict_open(&verdict, 0);
        CHECK(verdict_is_open(&verdict));
        CHECK(verdict_claim(&verdict));
    }
}

static void a_signal_wins_only_a_wait_that_heeds_it_and_stays_pending(void)
{
    const uint32_t both = SIGNAL_CANCEL | SIGNAL_INTERRUPT;
    struct verdict verdict = {0};
    verdict_open(&verdict, SIGNAL_CANCEL);
    CHECK(!verdict_signal(&verdict, SIGNAL_INTERRUPT));
    CHECK_EQ(verdict_pending(&verdict, SIGNAL_CANCEL), 0);
    CHECK(verdict_signal(&verdict, SIGNAL_CANCEL));
    CHECK(!verdict_claim(&verdict));
    CHECK_EQ(verdict_pending(&verdict, both), both);
    verdict_consume(&verdict, SIGNAL_INTERRUPT);
    CHECK_EQ(verdict_pending(&verdict, both), SIGNAL_CANCEL);
}

static void an_end_wins_the_one_joiner(void)
{
    struct join_word word = {JOIN_RUNNING};
    struct verdict joiner = {0};
    struct verdict second = {0};
    verdict_open(&joiner, 0);
    CHECK_EQ(join_register(&word, &joiner), JOIN_RUNNING);
    CHECK_EQ(join_register(&word, &second), &joiner);
    CHECK(!join_has_ended(&word));
    CHECK(join_end(&word).joiner == &joiner);
    CHECK(join_has_ended(&word));
    CHECK(!join_withdraw(&word, &joiner));
}

static void an_end_does_not_resume_a_joiner_that_has_timed_out(void)
{
    struct join_word word = {JOIN_RUNNING};
    struct verdict joiner = {0};
    verdict_open(&joiner, 0);
    CHECK_EQ(join_register(&word, &joiner), JOIN_RUNNING);
    CHECK(verdict_claim(&joiner));
    CHECK(!join_end(&word).joiner);
    CHECK(join_has_ended(&word));
}

static void the_second_of_an_end_and_a_detach_frees(void)
{
    struct join_word word = {JOIN_RUNNING};
    CHECK_EQ(join_detach(&word), JOIN_RUNNING);
    CHECK(join_end(&word).detached);
    store_relaxed(&word.state, JOIN_RUNNING);
    CHECK(!join_end(&word).detached);
    CHECK_EQ(join_detach(&word), JOIN_ENDED);
}

static void an_inbox_is_taken_whole_in_either_order(void)
{
    struct inbox inbox = {0};
    struct inbox_node nodes[2];
    CHECK(inbox_push(&inbox, &nodes[0]) && inbox_push(&inbox, &nodes[1]));
    CHECK(inbox_take(&inbox) == &nodes[1] && nodes[1].next == &nodes[0] && !nodes[0].next);
    CHECK(inbox_is_empty(&inbox));
    CHECK(inbox_push(&inbox, &nodes[0]) && inbox_push(&inbox, &nodes[1]));
    CHECK(inbox_take_in_order(&inbox) == &nodes[0] && nodes[0].next == &nodes[1] && !nodes[1].next);
}

static void a_sealed_inbox_stays_sealed(void)
{
    struct inbox inbox = {0};
    struct inbox_node node;
    CHECK(inbox_push(&inbox, &node));
    CHECK(inbox_seal(&inbox) == &node);
    CHECK(!inbox_take(&inbox));
    CHECK(!inbox_push(&inbox, &node));
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_verdict_is_won_once_for_each_opening),
        TEST(a_signal_wins_only_a_wait_that_heeds_it_and_stays_pending),
        TEST(an_end_wins_the_one_joiner),
        TEST(an_end_does_not_resume_a_joiner_that_has_timed_out),
        TEST(the_second_of_an_end_and_a_detach_frees),
        TEST(an_inbox_is_taken_whole_in_either_order),
        TEST(a_sealed_inbox_stays_sealed),
    };
    return RUN_TESTS(tests);
}
