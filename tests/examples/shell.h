/* Running the example programs from a test. */
#ifndef TWILL_TESTS_EXAMPLES_SHELL_H
#define TWILL_TESTS_EXAMPLES_SHELL_H

#include "support/test.h"

/*
 * Runs a shell command in which `example NAME ARGUMENT...` starts an example, and checks its exit
 * code. The result lasts until the next call.
 */
static inline const struct test_child *shell(const char *command, int exit_code)
{
    static const char script[] =
        "emulator=$1 programs=$2\n"
        "example() { name=$1; shift; $emulator \"$programs/$name\" \"$@\"; }\n"
        "eval \"$3\"";
    static struct test_child child;
    test_set_detail(command);
    test_exec(&child, (const char *[]){"sh", "-c", script, "sh", TWILL_EMULATOR, TWILL_EXAMPLES_DIR,
                                       command, NULL});
    CHECK_EXIT(&child, exit_code);
    return &child;
}

#endif
