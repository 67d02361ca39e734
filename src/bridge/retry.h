/*
 * Waiting for descriptors that the program owns. Nothing is remembered of one between calls, since
 * it can be closed in ways that nobody sees. It joins the epoll set at each call that waits, which
 * mostly finds it there, and outside a crowd it stays until its file is closed.
 *
 * A thread that blocks in read(2) has the file, and not its number: a close does not disturb it.
 * So a close gives each such call a copy of the descriptor, which that call closes when it ends.
 * poll(2) goes by numbers, so a close only makes it ask again.
 *
 * An attempt may move the deadline later, to be repeated then even if no event comes.
 *
 * See bridge/interface.h for the calls.
 */
#ifndef TWILL_BRIDGE_RETRY_H
#define TWILL_BRIDGE_RETRY_H

#include "bridge/interface.h"

uint64_t retry_count_edges(const struct pollfd *fds, nfds_t n);
ssize_t retry_run(struct bridge_retry *retry);

bool retry_is_crowded(void);
bool retry_may_await(int fd);
void retry_before_close(int fd);
void retry_after_close(int fd);

#endif
