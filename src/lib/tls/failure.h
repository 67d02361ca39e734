/*
 * Turning what went wrong in OpenSSL into an engine's lasting failure and its cause. Each call
 * needs the engine's lock. Only the first failure counts, and that is the one returned.
 */
#ifndef TWILL_LIB_TLS_FAILURE_H
#define TWILL_LIB_TLS_FAILURE_H

#include "lib/tls/engine.h"

int failure_set(struct engine *engine, int error, const char *what, const char *why);
int failure_of_memory(struct engine *engine);

/* Takes the cause from the thread's error queue. */
int failure_as_queued(struct engine *engine);

/* For a call that did not succeed. It may also give ENGINE_WANTS_INPUT, or 0 for a clean end. */
int failure_explain(struct engine *engine, int returned);

#endif
