/* What a failed lookup reports. */
#include "support/fibers.h"

static int time_out_at_once(void *arg, const char *name, struct sockaddr_storage *found,
                            size_t room, twill_time deadline)
{
    (void)arg, (void)name, (void)found, (void)room, (void)deadline;
    return -ETIMEDOUT;
}

static void only_the_callers_deadline_gives_a_timeout(void)
{
    twill_io *io = NULL;
    twill_set_resolver(time_out_at_once, NULL);
    CHECK_EQ(twill_connect(&io, "slow.test:1", TWILL_FOREVER), -EAGAIN);
    CHECK_EQ(twill_connect(&io, "slow.test:1", twill_now()), -ETIMEDOUT);
    twill_set_resolver(NULL, NULL);
}

int main(void)
{
    const struct test tests[] = {FIBER_TEST(only_the_callers_deadline_gives_a_timeout, 1)};
    return RUN_TESTS(tests);
}
