/* Random numbers that nobody can guess. */
#ifndef TWILL_OS_ENTROPY_H
#define TWILL_OS_ENTROPY_H

#include <stdint.h>

/* It stops the process if the kernel gives none. */
uint64_t entropy_draw(void);

#endif
