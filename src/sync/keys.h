#ifndef TWILL_SYNC_KEYS_H
#define TWILL_SYNC_KEYS_H

#include "fiber/fiber.h"

/* Runs the destructors of the caller's own values, and frees their table. */
void keys_destroy_values(struct twill_fiber *self);

#endif
