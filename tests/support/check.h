/*
 * Checks that are safe in any fiber or thread. cmocka's own assertions longjmp to the main thread's
 * stack, so these print what failed and abort, which also leaves the scene intact for a debugger.
 */
#ifndef TWILL_TESTS_CHECK_H
#define TWILL_TESTS_CHECK_H

#include <stdint.h>

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))

/* These compare integers as int64_t, and show both values. */
#define CHECK_EQ(a, b) CHECK_RELATION_(a, TEST_EQ, b, #a " == " #b)
#define CHECK_NE(a, b) CHECK_RELATION_(a, TEST_NE, b, #a " != " #b)
#define CHECK_LE(a, b) CHECK_RELATION_(a, TEST_LE, b, #a " <= " #b)
#define CHECK_GE(a, b) CHECK_RELATION_(a, TEST_GE, b, #a " >= " #b)
#define CHECK_OK(call) CHECK_RELATION_(call, TEST_EQ, 0, #call " == 0")

#define CHECK_TEXT(text, expected) test_check_text(__FILE__, __LINE__, text, expected)
#define CHECK_CONTAINS(text, part) test_check_contains(__FILE__, __LINE__, text, part)

/* How every failure's message begins. */
#define TEST_FAILURE_MARK "CHECK FAILED"

_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
_Noreturn void test_fail_relation(const char *file, int line, const char *text, int64_t a,
                                  int64_t b);
void test_check_text(const char *file, int line, const char *text, const char *expected);
void test_check_contains(const char *file, int line, const char *text, const char *part);

/* A relation is the set of outcomes that it accepts: less 1, equal 2, greater 4. */
enum test_relation { TEST_EQ = 2, TEST_LE = 3, TEST_NE = 5, TEST_GE = 6 };

#define CHECK_RELATION_(a, relation, b, text) \
    test_check_relation(__FILE__, __LINE__, text, (int64_t)(a), relation, (int64_t)(b))

static inline void test_check_relation(const char *file, int line, const char *text, int64_t a,
                                       enum test_relation relation, int64_t b)
{
    if ((a < b && !(relation & 1)) || (a == b && !(relation & 2)) || (a > b && !(relation & 4)))
        test_fail_relation(file, line, text, a, b);
}

#endif
