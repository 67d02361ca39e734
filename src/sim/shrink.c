/*
 * Delta debugging (Zeller and Hildebrandt, 2002): leave out ever smaller groups of faults. Leaving
 * one out also shifts every later turn, which may hide the failure though the fault was needless.
 * So each group is tried under a few orders of turns.
 */
#include "sim/shrink.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "sim/trial.h"

enum { MOST_TRIALS = 300, VARIANTS_TRIED = 3 };

struct shrinker {
    struct run best;
    struct trial_outcome failure;
    struct trial *trial;
    unsigned trials;
};

static unsigned count_of(uint64_t faults)
{
    return (unsigned)__builtin_popcountll(faults);
}

static bool fails_alike(struct shrinker *shrinker, const struct run *run)
{
    const struct trial_outcome *const outcome = &shrinker->trial->outcome;
    shrinker->trials++;
    return trial_run(shrinker->trial, run) == 0 && outcome->result == shrinker->failure.result &&
           outcome->wait_status == shrinker->failure.wait_status;
}

static bool try_without(struct shrinker *shrinker, uint64_t group)
{
    struct run run = shrinker->best;
    run.faults &= ~group;
    for (unsigned tried = 0; tried < VARIANTS_TRIED && shrinker->trials < MOST_TRIALS; tried++) {
        if (fails_alike(shrinker, &run)) {
            shrinker->best = run;
            return true;
        }
        run.variant = shrinker->trials;
    }
    return false;
}

/* The latest go first, since leaving them out disturbs least. */
static bool try_groups_of(struct shrinker *shrinker, unsigned size)
{
    bool has_shrunk = false;
    for (uint64_t left = shrinker->best.faults; left;) {
        uint64_t group = 0;
        for (unsigned n = 0; n < size && left; n++, left &= ~group)
            group |= UINT64_C(1) << (63 - __builtin_clzll(left));
        has_shrunk |= try_without(shrinker, group);
    }
    return has_shrunk;
}

static void log_best(struct shrinker *shrinker, unsigned before)
{
    const struct run *const best = &shrinker->best;
    if (!fails_alike(shrinker, best))
        return;
    log_line("seed %" PRIu64 " still fails with %u of its %u faults; replay that with "
             "TWILL_SEED=%" PRIu64 " TWILL_FAULTS=%" PRIx64 ".%" PRIx64,
             best->seed, count_of(shrinker->trial->struck), before, best->seed, best->faults,
             best->variant);
    journal_log(&shrinker->trial->journal);
}

void shrink_and_log(const struct run *run)
{
    struct shrinker shrinker = {.best = *run, .trial = trial_new()};
    if (!shrinker.trial)
        return;
    if (trial_run(shrinker.trial, run) == 0 && trial_has_failed(shrinker.trial->outcome)) {
        shrinker.failure = shrinker.trial->outcome;
        const unsigned before = count_of(shrinker.best.faults = shrinker.trial->struck);
        for (unsigned size = before; size > 1; size = (size + 1) / 2)
            (void)try_groups_of(&shrinker, size);
        while (try_groups_of(&shrinker, 1)) {
        }
        log_best(&shrinker, before);
    }
    trial_free(shrinker.trial);
}

bool shrink_read_choice(const char *text, struct run *run)
{
    int size = 0;
    /* NOLINTNEXTLINE(cert-err34-c): sixteen digits cannot overflow */
    return sscanf(text, "%16" SCNx64 ".%16" SCNx64 "%n", &run->faults, &run->variant, &size) == 2 &&
           !text[size] && !strpbrk(text, "+- ");
}
