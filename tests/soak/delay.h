/*
 * Delays inside the library. Stopping everywhere would only slow everything down alike, so each
 * round picks a few places at random and holds threads up there, while the rest run at full speed.
 */
#ifndef TWILL_SOAK_DELAY_H
#define TWILL_SOAK_DELAY_H

#include <stdint.h>

/* One place in `rarity` is picked; 0 picks none. */
void delay_choose_places(uint64_t seed, uint32_t rarity);

/* The place is the caller's address. It leaves errno alone. */
void delay_here(void);

#endif
