#include "io/reactor/uring/uring_set.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "os/system.h"

enum { DEPTH_FOR_EACH_CPU = 512, LEAST_TOTAL_DEPTH = 1024, GREATEST_DEPTH = 32768 };

/* It takes some 20 ms. But the child of a fork may keep a uring for as long as it likes. */
enum { LONGEST_TEARDOWN_MS = 1000 };

struct uring_set {
    struct event_set *set;
    unsigned depth; /* of each */
    pthread_mutex_t making;
    struct {
        ATOMIC(struct uring *) uring;
        ATOMIC(int) refusal; /* final: that worker uses epoll instead */
    } slots[TWILL_MAX_WORKERS];
};

static struct uring *existing_uring(const struct uring_set *urings, unsigned index)
{
    /* Pairs with the store in make_uring. */
    return load_acquire(&urings->slots[index].uring);
}

/*
 * The kernel tears a closed uring down in the background, and interrupts each thread that has used
 * it. That must not hit the program's later calls, so this waits until the urings have dropped a
 * pipe's end, which they do last.
 */
void uring_set_delete(struct uring_set *urings)
{
    int ends[2] = {-1, -1};
    const bool has_pipe = SYSTEM(pipe2(ends, O_CLOEXEC)) == 0;
    for (unsigned index = 0; index < TWILL_MAX_WORKERS; index++) {
        if (existing_uring(urings, index))
            uring_delete(existing_uring(urings, index), ends[1]);
    }
    if (has_pipe) {
        (void)SYSTEM_ONCE(close(ends[1]));
        (void)SYSTEM(poll(&(struct pollfd){.fd = ends[0]}, 1, LONGEST_TEARDOWN_MS));
        (void)SYSTEM_ONCE(close(ends[0]));
    }
    pthread_mutex_destroy(&urings->making);
    free(urings);
}

static COLD int make_uring(struct uring_set *urings, unsigned index)
{
    pthread_mutex_lock(&urings->making);
    int refusal = load_relaxed(&urings->slots[index].refusal);
    if (!refusal && !existing_uring(urings, index)) {
        struct uring *uring = NULL;
        refusal = uring_new(&uring, urings->set, index, urings->depth);
        store_relaxed(&urings->slots[index].refusal, refusal);
        /* Pairs with existing_uring. */
        store_release(&urings->slots[index].uring, uring);
    }
    pthread_mutex_unlock(&urings->making);
    return refusal;
}

HOT struct uring *uring_set_own(struct uring_set *urings)
{
    const unsigned index = this_worker()->index;
    if (unlikely(!existing_uring(urings, index)) && !load_relaxed(&urings->slots[index].refusal))
        (void)make_uring(urings, index);
    return existing_uring(urings, index);
}

int uring_set_new(struct uring_set **out, struct event_set *set, const twill_options *options,
                  unsigned cpus)
{
    struct uring_set *const urings = memory_zeroed(1, sizeof *urings);
    if (!urings)
        return -ENOMEM;
    unsigned total = options->ring_depth;
    if (total == 0)
        total = MIN(MAX(cpus * DEPTH_FOR_EACH_CPU, LEAST_TOTAL_DEPTH), GREATEST_DEPTH);
    /* The kernel would round up to a power of two, and so exceed the total. */
    const unsigned share = MIN(MAX(total / options->workers, 1), GREATEST_DEPTH);
    urings->depth = 1U << (log2_ceiling(share + 1) - 1);
    urings->set = set;
    pthread_mutex_init(&urings->making, NULL);
    *out = urings;
    const int error = make_uring(urings, 0);
    if (error)
        log_line("io_uring was asked for, but cannot start: %s", uring_explain(error));
    return error;
}

bool uring_set_has_queued(const struct uring_set *urings, const struct worker *worker)
{
    const struct uring *const uring = existing_uring(urings, worker->index);
    return uring && load_relaxed(&uring->has_queued);
}

HOT void uring_set_flush(struct uring_set *urings, const struct worker *worker)
{
    struct uring *const uring = existing_uring(urings, worker->index);
    if (uring)
        uring_flush(uring);
}

/* An operation completes on the thread that submitted it, and fails if that thread has exited. */
void uring_set_retire(struct uring_set *urings, const struct worker *worker)
{
    for (unsigned index = 0; index < scheduler_worker_slots(worker->scheduler); index++) {
        struct uring *const uring = existing_uring(urings, index);
        if (uring && (index == worker->index || load_relaxed(&uring->is_shared)))
            uring_recall(uring);
    }
}

bool uring_set_is_busy(const struct uring_set *urings)
{
    for (unsigned index = 0; index < TWILL_MAX_WORKERS; index++) {
        const struct uring *const uring = existing_uring(urings, index);
        if (uring && (load_relaxed(&uring->has_queued) ||
                      load_relaxed(&uring->completions) != load_relaxed(&uring->submissions)))
            return true;
    }
    return false;
}

void uring_set_count(const struct uring_set *urings, struct io_counts *counts)
{
    for (unsigned index = 0; index < TWILL_MAX_WORKERS; index++) {
        const struct uring *const uring = existing_uring(urings, index);
        if (uring) {
            counts->submissions += load_relaxed(&uring->submissions);
            counts->completions += load_relaxed(&uring->completions);
        }
    }
}
