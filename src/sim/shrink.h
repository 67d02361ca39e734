/* Cutting a failing run down to the faults that it needs. */
#ifndef TWILL_SIM_SHRINK_H
#define TWILL_SIM_SHRINK_H

#include "sim/run.h"

/* Logs the timeline of the smallest run that it finds to fail as this one does. */
void shrink_and_log(const struct run *run);

/* Reads TWILL_FAULTS as shrink_and_log writes it, into `faults` and `variant`. */
bool shrink_read_choice(const char *text, struct run *run);

#endif
