/*
 * A call on one descriptor. It is first made in a form that cannot wait. Only if that is not enough
 * are the descriptor's mode and timeout read, so both are always the kernel's own, and copies of
 * the descriptor need no tracking.
 */
#ifndef TWILL_LIBC_CALL_H
#define TWILL_LIBC_CALL_H

#include "caller.h"

/* The first member of whatever `attempt` needs. */
struct call {
    struct bridge_retry retry;
    int fd;
    bool writes;
    bool is_on_socket; /* and so has a timeout */
    /* Gives -EAGAIN if there is more to do, unless it `may_block`. */
    ssize_t (*attempt)(struct call *call, int fd, bool may_block);

    /* Set once it has to wait. */
    twill_time deadline;
    bool is_waiting_unix_writer;
    int64_t period; /* between such a writer's attempts */
};

/* Gives the last attempt's result, or why the wait ended; after a timeout that is -EAGAIN. */
ssize_t call_run(struct call *call);

/* The same for a descriptor in blocking mode, with another deadline. */
ssize_t call_run_until(struct call *call, twill_time deadline);

/* For a call that has no form which cannot wait: a helper makes it, if it could. */
ssize_t call_offload(struct call *call);

/* The same in an attempt: makes it here if poll(2) says that fd has input, or gives -EAGAIN. */
ssize_t call_if_readable(int fd, struct system_call *call);

/* False also if it is not open. */
bool is_in_blocking_mode(int fd);

/* From now, by SO_SNDTIMEO or SO_RCVTIMEO. */
twill_time socket_deadline(int fd, bool writes);

/* A negative errno, if it cannot be read. */
int socket_option(int fd, int name);

/* What poll(2) says of it now. */
int poll_now(int fd, short events);

#endif
