#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <twill/version.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/options.h"
#include "os/cpus.h"
#include "os/signal_chain.h"
#include "sim/shrink.h"
#include "sim/simulation.h"
#include "sim/trial.h"

#define DEFAULT_SEEDS 1000U
#define DEFAULT_MAX_STEPS 10000000U
#define REPLAY "replay it with TWILL_SEED=%" PRIu64

static const int crashes[] = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
static struct signal_chain chains[ARRAY_LENGTH(crashes)];
static pthread_once_t installation = PTHREAD_ONCE_INIT;
/* What to say if this thread crashes; NULL outside a run. */
static _Thread_local const char *volatile crash_message __attribute__((tls_model("initial-exec")));

static void on_crash(int signal_number, siginfo_t *info, void *context)
{
    if (crash_message)
        log_to_stderr(crash_message);
    crash_message = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(crashes); i++) {
        if (crashes[i] == signal_number)
            signal_chain_pass_on(&chains[i], signal_number, info, context);
    }
}

static void install_handlers(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(crashes); i++)
        signal_chain_install(&chains[i], crashes[i], on_crash);
}

static bool read_seed(const char *text, uint64_t *seed)
{
    *seed = 0;
    for (const char *at = text; *at; at++) {
        if (*at < '0' || *at > '9' || __builtin_mul_overflow(*seed, 10, seed) ||
            __builtin_add_overflow(*seed, *at - '0', seed))
            return false;
    }
    return true;
}

static bool complete_options(twill_explore_options *out, const twill_explore_options *given)
{
    if (!options_read(out, sizeof *out, offsetof(twill_explore_options, max_time), given) ||
        out->reset_percent > 100 || !stack_order_for_size(out->stack_size, &(uint8_t){0}) ||
        out->max_time < 0 || out->fault_time < 0 || (out->faults & ~(uint64_t)TWILL_FAULT_ALL) ||
        out->processes < TWILL_ALL_CORES || out->processes > TWILL_MAX_WORKERS)
        return false;
    if (out->seeds == 0)
        out->seeds = DEFAULT_SEEDS;
    if (out->max_steps == 0)
        out->max_steps = DEFAULT_MAX_STEPS;
    if (out->max_time == 0)
        out->max_time = TWILL_FOREVER;
    if (out->processes == TWILL_ALL_CORES)
        out->processes = (int)cpus_usable();
    return true;
}

static int run_here(struct run *run)
{
    char message[128];
    (void)snprintf(message, sizeof message, "seed %" PRIu64 " crashed; " REPLAY, run->seed,
                   run->seed);
    crash_message = message;
    const int result = simulation_run_checked(run);
    crash_message = NULL;
    return result;
}

/* Returns the result. */
static int report(const struct run *run, int result)
{
    if (result == 0)
        return 0;
    const uint64_t seed = run->seed;
    if (run->ending == ENDED_BY_STEP_LIMIT || run->ending == ENDED_BY_TIME_LIMIT)
        log_line("seed %" PRIu64 " did not end within %s; " REPLAY, seed,
                 run->ending == ENDED_BY_STEP_LIMIT ? "max_steps" : "max_time", seed);
    else if (run->ending == ENDED_BY_DIVERGENCE)
        log_line("seed %" PRIu64 " does not run the same way twice: look for a real clock, other "
                 "random numbers, an order that rests on addresses, or state from an earlier run",
                 seed);
    else
        log_line("seed %" PRIu64 " failed with %d%s%s; " REPLAY, seed, result,
                 result < 0 ? ", " : "", result < 0 ? twill_strerror(result) : "", seed);
    if (run->options->failed_seed)
        *run->options->failed_seed = seed;
    return result;
}

static int replay(struct run *run, const char *seed)
{
    const char *const faults = secure_getenv("TWILL_FAULTS");
    if (!read_seed(seed, &run->seed)) {
        log_line("TWILL_SEED must be a decimal number below 2^64");
        return -EINVAL;
    }
    if (faults && *faults && !shrink_read_choice(faults, run)) {
        log_line("TWILL_FAULTS must be as exploration printed it, such as 1a.0");
        return -EINVAL;
    }
    if (!(run->journal = memory_zeroed(1, sizeof *run->journal)))
        return -ENOMEM;
    run->journal->is_live = true;
    const int result = run_here(run);
    free(run->journal);
    return report(run, result);
}

static int explore_here(struct run *run)
{
    int result = 0;
    for (uint64_t n = 0; n < run->options->seeds && result == 0; n++) {
        run->seed = run->options->first_seed + n;
        result = run_here(run);
    }
    if (result != 0 && run->options->faults && run->ending != ENDED_BY_DIVERGENCE)
        shrink_and_log(run);
    return report(run, result);
}

static int explore_in_children(struct run *run)
{
    struct trial_outcome outcome;
    const int error = trial_search(run, (unsigned)run->options->processes, &outcome);
    if (error || !trial_has_failed(outcome))
        return error;
    /* First, since the run itself may well end the process. */
    if (run->options->faults && outcome.result != -ENOTRECOVERABLE)
        shrink_and_log(run);
    const int result = run_here(run);
    if (result == 0)
        run->ending = ENDED_BY_DIVERGENCE;
    return report(run, result ? result : -ENOTRECOVERABLE);
}

int twill_explore(twill_fn fn, void *arg, const twill_explore_options *options)
{
    twill_explore_options chosen;
    if (!fn || !complete_options(&chosen, options))
        return -EINVAL;
    if (this_worker())
        return -EBUSY;
    pthread_once(&installation, install_handlers);
    struct run run = {fn, arg, __builtin_return_address(0), &chosen, .faults = EVERY_FAULT};
    const char *const seed = secure_getenv("TWILL_SEED");
    if (seed && *seed)
        return replay(&run, seed);
    const char *const faults = secure_getenv("TWILL_FAULTS");
    if (faults && *faults) {
        log_line("TWILL_FAULTS needs the TWILL_SEED that was printed with it");
        return -EINVAL;
    }
    return chosen.processes > 0 ? explore_in_children(&run) : explore_here(&run);
}
