/* usage: soak SECONDS [SEED]. Round n of a run is the first round of the run with SEED + n. */
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "round.h"
#include "support/fibers.h"

static _Atomic uint64_t round_seed;
static atomic_bool is_over;

static void say_how_to_repeat(int signal_number)
{
    char text[96];
    const int length = snprintf(
        text, sizeof text, "soak: to begin at this round, use --seed %" PRIu64 "\n", round_seed);
    if (write(STDERR_FILENO, text, (size_t)length) >= 0)
        (void)raise(signal_number);
}

static int watch(void *unused)
{
    const uint64_t patience = test_setting("TWILL_TEST_TIMEOUT", test_is_slowed() ? 180 : 60);
    uint64_t watched = round_seed;
    for (uint64_t tenths = 0; !is_over; tenths++) {
        (void)usleep(100 * 1000);
        if (watched != round_seed) {
            watched = round_seed;
            tenths = 0;
        } else if (patience != 0 && tenths > 10 * patience) {
            round_dump();
            FAIL("the round hangs: it has not ended after %" PRIu64 " s", patience);
        }
    }
    return unused != NULL;
}

static uint64_t read_number(const char *text)
{
    char *end;
    errno = 0;
    const uint64_t number = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end != '\0' || errno != 0) {
        fprintf(stderr, "soak: \"%s\" is not a whole number\n", text);
        exit(2);
    }
    return number;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fputs("usage: soak SECONDS [SEED]\n", stderr);
        return 2;
    }
    const uint64_t seconds = read_number(argv[1]);
    const uint64_t seed = argc > 2 ? read_number(argv[2]) : (uint64_t)twill_now();
    printf("soak: seed %" PRIu64 ", for %" PRIu64 " s\n", seed, seconds);
    CHECK_OK(fflush(stdout));
    round_seed = seed;

    /* Freed memory is overwritten, so that a use after free shows without a sanitizer too. */
    (void)mallopt(M_PERTURB, 0x5a);
    const struct sigaction action = {.sa_handler = say_how_to_repeat,
                                     .sa_flags = SA_RESETHAND | SA_ONSTACK};
    CHECK_OK(sigaction(SIGABRT, &action, NULL));
    if (!test_is_slowed())
        CHECK_OK(sigaction(SIGSEGV, &action, NULL));
    struct test_thread watchdog;
    must_start_thread(&watchdog, watch, NULL);

    const int64_t descriptors = test_open_descriptors();
    const twill_time start = twill_now();
    uint64_t steps = 0;
    do {
        steps += round_play(round_seed);
        round_seed++;
    } while ((uint64_t)((twill_now() - start) / TWILL_SEC) < seconds);

    /* The thread that polls for plain threads keeps two for a moment. A leak shows as a hang. */
    while (test_open_descriptors() != descriptors)
        CHECK_OK(twill_sleep(10 * TWILL_MS));
    is_over = true;
    CHECK_OK(must_join_thread(&watchdog));
    printf("soak: passed %" PRIu64 " rounds of %" PRIu64 " steps in all\n", round_seed - seed,
           steps);
    return 0;
}
