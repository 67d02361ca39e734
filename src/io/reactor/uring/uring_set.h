/* A runtime's urings, for sockets: one for each worker, made when the worker first needs it. */
#ifndef TWILL_IO_REACTOR_URING_URING_SET_H
#define TWILL_IO_REACTOR_URING_URING_SET_H

#include "io/reactor/poller.h"
#include "io/reactor/uring/uring.h"

struct uring_set;

/* Makes the first uring, or logs why it cannot. If it has set *out, that has to be deleted. */
int uring_set_new(struct uring_set **out, struct event_set *set, const twill_options *options,
                  unsigned cpus);
void uring_set_delete(struct uring_set *urings);

/* The calling worker's, or NULL if it cannot have one. */
struct uring *uring_set_own(struct uring_set *urings);

bool uring_set_has_queued(const struct uring_set *urings, const struct worker *worker);
/* These two keep the promises of `flush` and `retire` in core/hooks.h. */
void uring_set_flush(struct uring_set *urings, const struct worker *worker);
void uring_set_retire(struct uring_set *urings, const struct worker *worker);

/* Whether any request is queued or in flight. Exact while no fiber runs. */
bool uring_set_is_busy(const struct uring_set *urings);
void uring_set_count(const struct uring_set *urings, struct io_counts *counts);

#endif
