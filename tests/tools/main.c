#include <string.h>

#include "user.h"

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        twill_fn run;
    } scenarios[] = {
        {"sound", sound},
        {"exit_with_fibers_parked", exit_with_fibers_parked},
        {"keep_channels", keep_channels},
        {"overflow_a_local", overflow_a_local},
        {"overflow_a_block", overflow_a_block},
        {"receive_into_too_little", receive_into_too_little},
        {"leak_a_block", leak_a_block},
        {"race_on_two_workers", race_on_two_workers},
        {"race_on_one_worker", race_on_one_worker},
        {"write_under_a_read_lock", write_under_a_read_lock},
    };
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof scenarios[0]; i++) {
        if (strcmp(argv[1], scenarios[i].name) != 0)
            continue;
        /* Known only to the thread's own stack, which is not in use while a fiber runs. */
        void *volatile held = malloc(1);
        MUST(twill_run(scenarios[i].run, NULL, TWILL_OPTIONS(.workers = 3)) == 0);
        free(held);
        return 0;
    }
    fputs("usage: PROGRAM SCENARIO\n", stderr);
    return 2;
}
