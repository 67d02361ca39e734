/* os/linger.h and <sys/socket.h> both define a struct linger. Include this before the former. */
#ifndef TWILL_BLOCKING_CLASH_H
#define TWILL_BLOCKING_CLASH_H

#define linger lingering
#include "os/linger.h"
#undef linger

#endif
