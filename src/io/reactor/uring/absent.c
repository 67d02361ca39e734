/* Stands in for this folder in a build without liburing: every ring is refused. */
#include "io/reactor/uring/uring_set.h"

struct rings {
    char unused;
};

int rings_new(struct rings **out, struct event_set *set, const twill_options *options,
              unsigned cpus)
{
    static struct rings none;
    (void)set, (void)options, (void)cpus;
    *out = &none;
    return 0;
}

void rings_delete(struct rings *rings)
{
    (void)rings;
}

int rings_check(struct rings *rings)
{
    (void)rings;
    return -ENOSYS;
}

const char *rings_explain(int refusal)
{
    (void)refusal;
    return "twill was built without liburing";
}

bool rings_have_queued(const struct rings *rings, const struct worker *worker)
{
    (void)rings, (void)worker;
    return false;
}

void rings_flush(struct rings *rings, const struct worker *worker)
{
    (void)rings, (void)worker;
}

void rings_retire(struct rings *rings, const struct worker *worker)
{
    (void)rings, (void)worker;
}

bool rings_are_busy(const struct rings *rings)
{
    (void)rings;
    return false;
}

void rings_count(const struct rings *rings, struct io_counts *counts)
{
    (void)rings, (void)counts;
}

ssize_t uring_perform(struct rings *rings, twill_io *io, const struct operation *operation,
                      twill_time deadline)
{
    (void)rings, (void)io, (void)operation, (void)deadline;
    return -EAGAIN;
}

ssize_t uring_send(struct rings *rings, twill_io *io, const void *buf, size_t n)
{
    (void)rings, (void)io, (void)buf, (void)n;
    return -EAGAIN;
}
