/* A model program's command line, and its two searches. */
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "checker.h"

enum { DEFAULT_RUNS = 10000, STALE_LOADS = 2, LONGEST_GAPS = 7 };
enum { MAX_OPTION = 1000000, EXIT_USAGE = 2 };

#define RUNS_FOR_EACH_SEED UINT64_C(1000000000000)

static struct {
    uint64_t seed;
    uint64_t times;  /* the usual number of random executions */
    uint64_t deeper; /* than each model's bound */
    bool quiet;
} options = {.times = 1};

static const struct model *current;
static struct search search;
static uint64_t executions;

static void run_execution(void)
{
    const bool is_random = search.preemptions == 0;
    const uint64_t run = search.first_run + executions++;
    trace_begin_execution();
    regions_begin_execution();
    shadow_begin_execution();
    atomics_begin_execution(is_random ? UINT_MAX : STALE_LOADS);
    threads_begin_execution(run, is_random ? (unsigned)(run % LONGEST_GAPS) : 0);
    clock_begin_execution();
    descriptors_begin_execution();
    kernel_begin_execution();
    current->body();
    checked_thread = NULL;
}

static bool run_search(unsigned preemptions, uint64_t runs)
{
    search = (struct search){run_execution, current->threads, preemptions,
                             options.seed * RUNS_FOR_EACH_SEED + 1, runs};
    executions = 0;
    const clock_t start = clock();
    const enum search_result result = engine_search(&search);
    printf("%-4s %s: ", result == SEARCH_PASSED ? "ok" : "FAIL", current->name);
    if (preemptions > 0)
        printf("%" PRIu64 " executions, up to %u preemptions", executions, preemptions);
    else
        printf("%" PRIu64 " random executions, seed %" PRIu64, executions, options.seed);
    printf(" (%.1f s)\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    if (result != SEARCH_PASSED)
        trace_print(result == SEARCH_DEADLOCK, !options.quiet);
    (void)fflush(stdout);
    return result == SEARCH_PASSED;
}

static bool check(const struct model *model)
{
    current = model;
    return run_search(0, (model->runs > 0 ? model->runs : DEFAULT_RUNS) * options.times) &&
           (model->preemptions == 0 || run_search(model->preemptions + options.deeper, 0));
}

static bool read_number(uint64_t *out, uint64_t least)
{
    char *end;
    *out = strtoull(optarg, &end, 10);
    return end != optarg && *end == '\0' && *out >= least && *out <= MAX_OPTION;
}

static bool read_options(int argc, char **argv)
{
    for (int option; (option = getopt(argc, argv, "s:t:d:q")) != -1;) {
        if (option == 'q')
            options.quiet = true;
        else if (!(option == 's' && read_number(&options.seed, 0)) &&
                 !(option == 't' && read_number(&options.times, 1)) &&
                 !(option == 'd' && read_number(&options.deeper, 0)))
            return false;
    }
    return argc - optind <= 1;
}

int model_main(int argc, char **argv, const struct model *models, size_t count)
{
    if (!read_options(argc, argv)) {
        fprintf(stderr,
                "usage: %s [-s SEED] [-t TIMES] [-d DEEPER] [-q] [PATTERN]\n"
                "Each number is at most %d.\n",
                argv[0], MAX_OPTION);
        return EXIT_USAGE;
    }
    size_t checked = 0;
    for (size_t i = 0; i < count; i++) {
        if (optind < argc && fnmatch(argv[optind], models[i].name, 0) != 0)
            continue;
        if (!check(&models[i]))
            return EXIT_FAILURE;
        checked++;
    }
    if (checked == 0)
        fprintf(stderr, "%s: no model matches %s\n", argv[0], argv[optind]);
    return checked > 0 ? EXIT_SUCCESS : EXIT_USAGE;
}
