/* A thread that fails the running test, by name, if it does not end. RUN_TESTS drives it. */
#ifndef TWILL_TESTS_WATCHDOG_H
#define TWILL_TESTS_WATCHDOG_H

void test_watchdog_start(void);
void test_watchdog_stop(void);

#endif
