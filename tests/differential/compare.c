#include "compare.h"

#include <inttypes.h>
#include <stdlib.h>

#include "folder.h"
#include "run.h"
#include "support/test.h"

static const struct way *const ways[] = {&default_way, &epoll_way, &uring_way, &thread_way};

enum { WAYS = COUNT_OF(ways), MOST_TESTS = 16 * WAYS };

static const struct setting *all_settings;

struct trial {
    struct plan plan;
    const struct way *way;
    struct transcript expected;
    struct transcript got;
    size_t mismatch;
};

static bool trial_fails(struct trial *trial)
{
    run_reference(&trial->plan, &trial->expected);
    trial->mismatch = run_against(&trial->plan, trial->way, &trial->expected, &trial->got);
    return trial->mismatch != NO_MISMATCH;
}

static void print_trial(const struct trial *trial, const char *heading)
{
    const struct plan *const plan = &trial->plan;
    fprintf(stderr, "%s, with the results of the system calls:\n", heading);
    if (plan->setting->link != LINK_NONE)
        fprintf(stderr, "  adopt #0 and #1, %s O_NONBLOCK\n",
                plan->link_blocks ? "without" : "with");
    for (size_t i = 0; i < plan->length && i <= trial->mismatch; i++) {
        if (!trial->expected.outcomes[i].was_made && i != trial->mismatch)
            continue;
        fputs("  ", stderr);
        step_print(stderr, &plan->steps[i]);
        fputs(" = ", stderr);
        result_print(stderr, trial->expected.outcomes[i].result);
        fputs("\n", stderr);
    }
    if (trial->mismatch == plan->length)
        fputs("  read all that is left, and end the run\n", stderr);
    fprintf(stderr, "  but the last of these gave, by way of %s:\n", trial->way->name);
    (void)outcomes_differ(&trial->expected.outcomes[trial->mismatch],
                          &trial->got.outcomes[trial->mismatch], stderr);
}

/* Drops every step that the plan can lose and still fail. */
static void shrink(struct trial *trial)
{
    static struct trial shorter;
    for (size_t index = trial->plan.length; index-- > 0;) {
        shorter = *trial;
        plan_remove_step(&shorter.plan, index);
        if (index > trial->mismatch + 1)
            trial->plan = shorter.plan;
        else if (trial_fails(&shorter))
            *trial = shorter;
    }
}

static _Noreturn void report(struct trial *trial)
{
    print_trial(trial, "The plan");
    shrink(trial);
    print_trial(trial, "The shortest part of it that fails");
    folder_remove();
    FAIL("twill differs from the system calls in plan %zu of TWILL_TEST_SEED=%" PRIu64,
         trial->plan.number, test_seed());
}

static void try_plans(const struct setting *setting, const struct way *way)
{
    static struct trial trial;
    trial.way = way;
    SKIP_IF(!folder_make(setting->has_small_disk), "this process may not mount a tmpfs");
    for (size_t number = 0; number < test_scaled(setting->plans); number++) {
        plan_make(&trial.plan, setting, number);
        if (trial_fails(&trial))
            report(&trial);
    }
    folder_remove();
}

static void compare_one(const struct test *test)
{
    const struct way *const way = ways[test->parameter % WAYS];
    const char *const obstacle = way->begin(way);
    SKIP_IF(obstacle, obstacle);
    try_plans(&all_settings[test->parameter / WAYS], way);
    way->end();
}

int compare_all(const char *group, const struct setting *settings, size_t count)
{
    static struct test tests[MOST_TESTS];
    static char names[MOST_TESTS][64];
    CHECK_LE(count * WAYS, MOST_TESTS);
    /* Each way chooses its own backend, and the default one has to be the real default. */
    CHECK_OK(unsetenv("TWILL_BACKEND"));
    run_prepare();
    all_settings = settings;
    for (unsigned i = 0; i < count * WAYS; i++) {
        snprintf(names[i], sizeof names[i], "%s:%s", settings[i / WAYS].name, ways[i % WAYS]->name);
        tests[i] = (struct test){.name = names[i], .wrapper = compare_one, .parameter = i};
    }
    return test_run_all(group, tests, count * WAYS);
}
