/* For tests of the network between hosts, whose first fiber plays the client. */
#ifndef TWILL_TESTS_SIM_CLUSTER_H
#define TWILL_TESTS_SIM_CLUSTER_H

#include "support/dialogue.h"

#define MINUTE (60 * TWILL_SEC)

static inline void explore_body(const struct test *test)
{
    CHECK_OK(twill_explore(test_call_body, (void *)(uintptr_t)&test->body,
                           TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(test->parameter))));
}

/* A test whose body is the first fiber of a simulation, for each of so many seeds. */
#define SIMULATED_TEST(fn, seeds) \
    ((struct test){.name = #fn, .body = (fn), .wrapper = explore_body, .parameter = (seeds)})

/* Virtual time passes only when no fiber can run, and this is longer than a default link takes. */
static inline void settle(void)
{
    CHECK_OK(twill_sleep(10 * TWILL_MS));
}

static inline twill_host *start_host(const char *name, const char *addresses, twill_fn fn,
                                     void *arg)
{
    twill_host *host = NULL;
    CHECK_OK(twill_host_start(&host, name, fn, arg, TWILL_HOST_OPTIONS(.addresses = addresses)));
    settle();
    return host;
}

#endif
