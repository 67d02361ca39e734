/*
 * Plays a plan twice. Its calls are made first on a plain thread, where libtwill-libc passes them
 * to the kernel, and then on a fiber. The main thread is the peer, and acts once a call is asleep.
 * Whatever the plan notes must be the same both times.
 */
#ifndef TWILL_TESTS_DIFFERENTIAL_LIBC_STAGE_H
#define TWILL_TESTS_DIFFERENTIAL_LIBC_STAGE_H

#include <sys/time.h>
#include <sys/types.h>

#include "support/test.h"

/* A call is left alone under the short timeout, and never reaches the long one. */
enum patience { PATIENCE_ENDLESS, PATIENCE_LONG, PATIENCE_SHORT };

/* In the form of SO_RCVTIMEO. */
struct timeval timeout_of(enum patience patience);

/* A plan makes all its choices with `rng`. */
void stage_compare(void (*plan)(struct test_rng *rng, unsigned variant), unsigned variant,
                   size_t plans);

/* The rest are for plans. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Starts a call, which fails as the C library's do. */
void call_begin(ssize_t (*fn)(void *arg), void *arg, bool blocks_sigpipe);

/* It is false again after call_end. */
bool call_has_returned(void);

/* Waits until the call has returned or is asleep, and tells which. */
bool call_is_waiting(void);

/* Waits until it has returned, and notes its errno and any SIGPIPE, but not its result. */
ssize_t call_end(void);

#endif
