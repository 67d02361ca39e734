#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <twill/version.h>

#include "base/log.h"
#include "base/options.h"
#include "os/signal_chain.h"
#include "sim/simulation.h"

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

static bool read_seed_variable(twill_explore_options *options)
{
    const char *const text = secure_getenv("TWILL_SEED");
    if (!text || !*text)
        return true;
    options->seeds = 1;
    options->first_seed = 0;
    for (const char *at = text; *at; at++) {
        if (*at < '0' || *at > '9' ||
            __builtin_mul_overflow(options->first_seed, 10, &options->first_seed) ||
            __builtin_add_overflow(options->first_seed, *at - '0', &options->first_seed)) {
            log_line("TWILL_SEED must be a decimal number below 2^64");
            return false;
        }
    }
    return true;
}

static bool complete_options(twill_explore_options *out, const twill_explore_options *given)
{
    if (!options_read(out, sizeof *out, sizeof *out, given) || out->reset_percent > 100 ||
        !stack_order_for_size(out->stack_size, &(uint8_t){0}))
        return false;
    if (out->seeds == 0)
        out->seeds = DEFAULT_SEEDS;
    if (out->max_steps == 0)
        out->max_steps = DEFAULT_MAX_STEPS;
    return read_seed_variable(out);
}

int twill_explore(twill_fn fn, void *arg, const twill_explore_options *options)
{
    twill_explore_options chosen;
    if (!fn || !complete_options(&chosen, options))
        return -EINVAL;
    if (this_worker())
        return -EBUSY;
    pthread_once(&installation, install_handlers);
    for (uint64_t n = 0; n < chosen.seeds; n++) {
        const uint64_t seed = chosen.first_seed + n;
        char message[128];
        (void)snprintf(message, sizeof message, "seed %" PRIu64 " crashed; " REPLAY, seed, seed);
        crash_message = message;
        const int result = simulation_run(fn, arg, seed, &chosen, __builtin_return_address(0));
        crash_message = NULL;
        if (result == 0)
            continue;
        log_line("seed %" PRIu64 " failed with %d%s%s; " REPLAY, seed, result,
                 result < 0 ? ", " : "", result < 0 ? twill_strerror(result) : "", seed);
        if (chosen.failed_seed)
            *chosen.failed_seed = seed;
        return result;
    }
    return 0;
}
