#include <twill.h>

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void errors_of_either_sign_have_the_same_text(void **state)
{
    (void)state;
    assert_string_equal(twill_strerror(-EINVAL), "Invalid argument");
    assert_string_equal(twill_strerror(EINVAL), "Invalid argument");
    assert_string_equal(twill_strerror(0), "Success");
}

static void unknown_errors_still_have_text(void **state)
{
    (void)state;
    assert_string_equal(twill_strerror(-4000), "Unknown error");
    assert_string_equal(twill_strerror(INT_MIN), "Unknown error");
    assert_string_equal(twill_strerror(INT_MAX), "Unknown error");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_of_either_sign_have_the_same_text),
        cmocka_unit_test(unknown_errors_still_have_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
