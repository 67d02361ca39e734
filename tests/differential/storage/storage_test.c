/* Every call of <twill/file.h> does what its system calls do. */
#include "script.h"
#include "support/fibers.h"

static void scripts_give_what_the_system_calls_give(void)
{
    static struct script script;
    static struct answers expected;
    static struct answers got;
    static size_t number;
    for (size_t i = 0; i < test_scaled(20); i++, number++) {
        script_make(&script, number, number % 2 == 1);
        script_expect(&script, &expected);
        script_play_in_scratch(&script, twill_player, &got);
        script_check(&script, &expected, &got);
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(scripts_give_what_the_system_calls_give),
        FIBER_TEST(scripts_give_what_the_system_calls_give, 1),
        FIBER_TEST(scripts_give_what_the_system_calls_give, 2),
    };
    return RUN_TESTS(tests);
}
