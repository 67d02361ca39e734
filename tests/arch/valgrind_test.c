/* Checks twill's copy of Valgrind's client requests against the real ones, under Valgrind. */
#include "arch/valgrind.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <valgrind/memcheck.h>

/* What VALGRIND_GET_VBITS gives. */
enum { ADDRESSABLE = 1, NOT_ADDRESSABLE = 3, DEFINED = 0, UNDEFINED = 0xff };

static void the_request_numbers_are_valgrinds(void **state)
{
    (void)state;
    assert_int_equal(VALGRIND_IS_PRESENT, VG_USERREQ__RUNNING_ON_VALGRIND);
    assert_int_equal(VALGRIND_ADD_STACK, VG_USERREQ__STACK_REGISTER);
    assert_int_equal(VALGRIND_REMOVE_STACK, VG_USERREQ__STACK_DEREGISTER);
    assert_int_equal(VALGRIND_FORBID_MEMORY, VG_USERREQ__MAKE_MEM_NOACCESS);
    assert_int_equal(VALGRIND_DEFINE_MEMORY, VG_USERREQ__MAKE_MEM_DEFINED_IF_ADDRESSABLE);
}

static void valgrind_recognizes_a_request_and_answers(void **state)
{
    (void)state;
    static char stack[4096];
    assert_true(RUNNING_ON_VALGRIND);
    assert_int_equal(valgrind_ask(VALGRIND_IS_PRESENT, 0, 0), RUNNING_ON_VALGRIND);

    const unsigned theirs = VALGRIND_STACK_REGISTER(stack, stack + sizeof stack);
    assert_int_equal(
        valgrind_ask(VALGRIND_ADD_STACK, (uintptr_t)stack, (uintptr_t)(stack + sizeof stack)),
        theirs + 1);
}

static void both_arguments_reach_valgrind(void **state)
{
    (void)state;
    static char bytes[3];
    unsigned char bits = 0;
    (void)VALGRIND_MAKE_MEM_UNDEFINED(bytes, sizeof bytes);
    (void)valgrind_ask(VALGRIND_FORBID_MEMORY, (uintptr_t)bytes, 1);
    (void)valgrind_ask(VALGRIND_DEFINE_MEMORY, (uintptr_t)bytes, 2);

    assert_int_equal(VALGRIND_GET_VBITS(&bytes[0], &bits, 1), NOT_ADDRESSABLE);
    assert_int_equal(VALGRIND_GET_VBITS(&bytes[1], &bits, 1), ADDRESSABLE);
    assert_int_equal(bits, DEFINED);
    assert_int_equal(VALGRIND_GET_VBITS(&bytes[2], &bits, 1), ADDRESSABLE);
    assert_int_equal(bits, UNDEFINED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_request_numbers_are_valgrinds),
        cmocka_unit_test(valgrind_recognizes_a_request_and_answers),
        cmocka_unit_test(both_arguments_reach_valgrind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
