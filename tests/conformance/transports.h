/* The kinds of stream that are tested both bare and under TLS. */
#ifndef TWILL_TESTS_CONFORMANCE_TRANSPORTS_H
#define TWILL_TESTS_CONFORMANCE_TRANSPORTS_H

#include "suite.h"

/* These two go over the simulated network in a simulation. */
struct stream connect_through(const char *address);
struct stream open_tcp(void);

/* Adopted, and in blocking mode. */
struct stream open_socketpair(void);

#endif
