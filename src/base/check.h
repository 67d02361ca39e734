/*
 * Assertions of twill's own rules. They exist in test builds, which define TWILL_CHECKS, and
 * compile to nothing in a release. Misuse by a program is a matter for `fatal`, in every build.
 */
#ifndef TWILL_BASE_CHECK_H
#define TWILL_BASE_CHECK_H

#include "base/compiler.h"

#ifdef TWILL_CHECKS
#define CHECKS_ENABLED true
#else
#define CHECKS_ENABLED false
#endif

COLD NORETURN void check_failed(const char *condition, const char *file, int line);

/* Changes the calling thread's count of open no-switch sections, and returns it. */
int check_no_switch_add(int change);

#define DEBUG_ASSERT(condition) \
    (CHECKS_ENABLED && !(condition) ? check_failed(#condition, __FILE__, __LINE__) : (void)0)

/* Tells the compiler too. */
#define ASSUME(condition) (DEBUG_ASSERT(condition), (condition) ? (void)0 : __builtin_unreachable())

/* No fiber may switch between these two. They nest, and every spinlock has them built in. */
static inline void no_switch_begin(void)
{
    if (CHECKS_ENABLED)
        (void)check_no_switch_add(1);
}

static inline void no_switch_end(void)
{
    DEBUG_ASSERT(check_no_switch_add(-1) >= 0);
}

#define ASSERT_MAY_SWITCH() DEBUG_ASSERT(check_no_switch_add(0) == 0)

#endif
