/*
 * A round: a few fresh runtimes, a few activities on them at once, and a thread that disturbs both.
 *
 * Timeouts, signals, resizes and pauses would each rescue a sleeper whose wake-up was lost, so each
 * is absent from many rounds.
 */
#ifndef TWILL_SOAK_ROUND_H
#define TWILL_SOAK_ROUND_H

#include <stdint.h>

/* The seed decides the round's plan. Returns how many steps its actors took. */
uint64_t round_play(uint64_t seed);

/* From any thread, for a round that hangs: prints its plan, who is left, and every fiber. */
void round_dump(void);

#endif
