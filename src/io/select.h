/* Select, for the rest of this layer. */
#ifndef TWILL_IO_SELECT_H
#define TWILL_IO_SELECT_H

#include <sys/types.h>

#include <twill/select.h>

/* As twill_select, but a report names the process that the cases are about. */
int select_for_child(pid_t child, twill_case *cases, size_t n, twill_time deadline);

#endif
