#include "sweep.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/watchdog.h"

/* How often a thread sleeps or polls depends on timing, and later calls reach no new code. */
enum { MOST_CALLS_STRUCK = 24, MOST_INTERRUPTED = 4 };
/* Enough to get past the retries with a smaller size. */
enum { BURST = 4 };

unsigned sweep_variant;

static void (*running_scenario)(void);
static struct fault running_fault;
static bool is_child;

bool sweep_has_failed(ssize_t result, const char *call)
{
    if (errno != SWEEP_ERRNO)
        FAIL("%s set errno to %s", call, strerror(errno));
    if (result >= 0)
        return false;
    const struct snapshots *snapshots = inject_sightings();
    if (inject_armed_kind() != FAULT_ERROR || snapshots->strikes == 0 ||
        (result != -snapshots->error && result != -ENOMEM))
        FAIL("%s gave \"%s\"", call, twill_strerror((int)result));
    (void)twill_sleep(100 * TWILL_US);
    return true;
}

/* After the library's own destructors, which dismiss idle helper threads. */
__attribute__((destructor(101))) static void check_nothing_is_left(void)
{
    if (!is_child)
        return;
    CHECK_EQ(holdings.blocks, 0);
    CHECK_EQ(holdings.unjoined_threads, 0);
    /* The table of descriptors is mapped for good, and what munmap refuses has to stay. */
    if (running_fault.kind != FAULT_NONE && strcmp(running_fault.function, "munmap") != 0)
        CHECK_EQ(holdings.mapped_bytes, inject_sightings()->mapped_after_clean_run);
}

static void run_in_child(void)
{
    const int64_t descriptors = test_open_descriptors();
    is_child = true;
    inject_arm(running_fault);
    running_scenario();
    inject_disarm();
    const long mapped = holdings.mapped_bytes;
    running_scenario();
    if (running_fault.kind == FAULT_NONE) {
        CHECK_EQ(holdings.mapped_bytes, mapped);
        inject_sightings()->mapped_after_clean_run = mapped;
    }
    /* The thread that polls for plain threads keeps two for a moment. A leak shows as a hang. */
    while (test_open_descriptors() != descriptors)
        CHECK_OK(twill_sleep(TWILL_MS));
    test_watchdog_stop();
    exit(0);
}

/* Returns whether the fault struck. */
static bool run_with(struct fault fault)
{
    static const char *const kinds[] = {"no fault", "an error", "EINTR", "a short count"};
    static char detail[128];
    static struct test_child child;
    snprintf(detail, sizeof detail, "with %s in %u calls of %s from call %u on", kinds[fault.kind],
             fault.count, fault.function, fault.first);
    test_set_detail(detail);
    running_fault = fault;
    test_fork(&child, run_in_child);
    CHECK_EXIT(&child, 0);
    return inject_sightings()->strikes > 0;
}

static unsigned strike(const struct call *call, unsigned times)
{
    /* Under a tool each process is slow, so there a run takes a sample. */
    struct test_rng rng = test_rng_new((uintptr_t)call->error + times);
    const unsigned stride = test_is_slowed() ? 8 : 1;
    unsigned struck = 0;
    for (unsigned nth = 1 + test_rng_below(&rng, stride); nth <= times && nth <= MOST_CALLS_STRUCK;
         nth += stride) {
        if (call->error)
            struck += run_with((struct fault){FAULT_ERROR, call->name, nth, 1, 0});
        if (call->error == ENOMEM && strstr("mmap mprotect calloc", call->name))
            struck += run_with((struct fault){FAULT_ERROR, call->name, nth, BURST, 0});
        if (call->is_interruptible && nth <= MOST_INTERRUPTED)
            struck += run_with((struct fault){FAULT_INTERRUPT, call->name, nth, 2, 0});
    }
    if (call->has_count)
        struck += run_with((struct fault){FAULT_SHORT_COUNT, call->name, 1, UINT_MAX, 0});
    return struck;
}

void sweep(const struct test *test)
{
    running_scenario = test->body;
    sweep_variant = test->parameter;
    (void)test_seed();
    (void)run_with((struct fault){.function = "anything"});
    const struct snapshots seen = *inject_sightings();
    unsigned struck = 0;
    for (size_t i = 0; i < COUNT_OF(seen.of) && seen.of[i].call; i++) {
        if (seen.of[i].times > 0)
            struck += strike(seen.of[i].call, seen.of[i].times);
    }
    printf("%u faults struck\n", struck);
    CHECK(struck > 0 || test_is_slowed());
}

static void say_whether_rings_start(void)
{
    twill_runtime *runtime;
    if (twill_runtime_new(&runtime, TWILL_OPTIONS(.workers = 1, .backend = TWILL_BACKEND_URING)) <
        0)
        return;
    puts("yes");
    CHECK_OK(twill_runtime_free(runtime));
}

bool sweep_can_make_rings(void)
{
    struct test_child child;
    test_fork(&child, say_whether_rings_start);
    CHECK_EXIT(&child, 0);
    return child.out[0] != '\0';
}
