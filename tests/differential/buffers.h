/* The memory that calls write from and read into. Every run uses the same addresses. */
#ifndef TWILL_TESTS_DIFFERENTIAL_BUFFERS_H
#define TWILL_TESTS_DIFFERENTIAL_BUFFERS_H

#include <stdint.h>
#include <sys/uio.h>

#include "step.h"

enum { BUFFER_SIZE = 2 << 20 };

/* Call it once, before the rest. */
void buffers_prepare(void);

/* Random bytes that never change. */
const unsigned char *buffers_source(void);

/* Room for one read at a time. */
unsigned char *buffers_sink(void);

/* Fills in the step's vector, with gaps between the pieces. A read's are wiped. */
void buffers_lay_out(const struct step *step, struct iovec vector[MOST_PIECES]);

/* Sums up the first `count` bytes that a step has read, and those just past each of its pieces. */
uint64_t buffers_digest(const struct step *step, size_t count);

uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t count);

#endif
