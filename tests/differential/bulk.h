/*
 * Writes of more than a link holds. How such a write is cut up depends on timing, so what is
 * compared is that the other end gets exactly the bytes that were counted.
 */
#ifndef TWILL_TESTS_DIFFERENTIAL_BULK_H
#define TWILL_TESTS_DIFFERENTIAL_BULK_H

#include "world.h"

/* Both need an empty link, and leave it so. They give -EBADMSG if other bytes arrive. */

/* The other end reads meanwhile. Returns the write's count. */
ssize_t bulk_relay(struct world *world, const struct step *step, twill_time deadline);

/* The other end reads only after the deadline has ended the write. Returns 0 or an error. */
ssize_t bulk_flood(struct world *world, const struct step *step, twill_time write_deadline,
                   twill_time read_deadline);

#endif
