/* A report on all the fibers of a runtime, written to a descriptor. */
#ifndef TWILL_INSPECT_DUMP_H
#define TWILL_INSPECT_DUMP_H

#include "arch/registers.h"
#include "inspect/registry.h"

/* As twill_dump. The calling thread blocks meanwhile, and its backtrace starts from `caller`. */
int dump_write(const struct registry_entry *runtime, int fd, const struct registers *caller);

#endif
