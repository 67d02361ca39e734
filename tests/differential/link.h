/*
 * The pipe or pair of sockets in slots 0 and 1. Loopback traffic may arrive after the call that
 * sent it has returned, so each step is followed by a wait for it, and steps whose result would
 * still depend on timing are left out.
 */
#ifndef TWILL_TESTS_DIFFERENTIAL_LINK_H
#define TWILL_TESTS_DIFFERENTIAL_LINK_H

#include "setting.h"
#include "way.h"

/* The descriptors are blocking ones. */
void link_make(enum link link, int fds[LINK_ENDS]);

/* Tells whether the step is sure to have the same result in every run. */
bool link_allows(enum link link, const struct handle slots[SLOTS], const struct step *step);

/* Before a TCP end is closed: tells whether that will reset the connection. */
bool link_close_resets(int fd);

/* Waits until everything that the ends have sent over TCP has arrived. */
void link_settle_tcp(const struct handle ends[LINK_ENDS], bool was_reset);

/* Waits for the datagram that was just sent to this end. */
void link_await_datagram(const struct handle *end);

#endif
