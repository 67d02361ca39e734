/* The io_uring backend, for sockets: a ring for each worker, made when the worker first needs it.
 */
#ifndef TWILL_IO_REACTOR_URING_URING_SET_H
#define TWILL_IO_REACTOR_URING_URING_SET_H

#include "io/operation.h"
#include "io/reactor/poller.h"

struct rings;

/* Makes no ring yet. `set` is to watch them. Returns 0 or -ENOMEM. */
int rings_new(struct rings **out, struct event_set *set, const twill_options *options,
              unsigned cpus);
void rings_delete(struct rings *rings);

/* Returns 0 if the first ring exists or can be made, and otherwise why not: always the same. */
int rings_check(struct rings *rings);
const char *rings_explain(int refusal);

bool rings_have_queued(const struct rings *rings, const struct worker *worker);
/* At home. Submits what the worker's fibers have queued, and resumes those that are done. */
void rings_flush(struct rings *rings, const struct worker *worker);
/* At home. Returns once no operation depends on the calling thread. */
void rings_retire(struct rings *rings, const struct worker *worker);

/* Whether any request is queued or in flight. Exact while no fiber runs. */
bool rings_are_busy(const struct rings *rings);
void rings_count(const struct rings *rings, struct io_counts *counts);

/* For a fiber that may wait. It gives -EAGAIN, having moved nothing, if a ring will not do. */
ssize_t uring_perform(struct rings *rings, twill_io *io, const struct operation *operation,
                      twill_time deadline);
/* The same for a send that does not wait for room, so it ends with its batch, with no deadline. */
ssize_t uring_send(struct rings *rings, twill_io *io, const void *buf, size_t n);

#endif
