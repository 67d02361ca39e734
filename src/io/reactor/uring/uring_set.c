#include "io/reactor/uring/uring_set.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include <twill/version.h>

#include "base/memory.h"
#include "io/reactor/uring/uring.h"
#include "os/system.h"

enum { DEPTH_FOR_EACH_CPU = 512, LEAST_TOTAL_DEPTH = 1024, GREATEST_DEPTH = 32768 };

/* It takes some 20 ms. But the child of a fork may keep a ring for as long as it likes. */
enum { LONGEST_TEARDOWN_MS = 1000 };

/* A request, and what a pause needs in order to take it back. */
struct ring_wait {
    struct request request;
    struct pause_hook hook;
    struct ring *ring;
    twill_io *io;
    const struct operation *operation;
    bool is_hooked;
};

struct rings {
    struct event_set *set;
    unsigned depth; /* of each */
    pthread_mutex_t making;
    struct {
        ATOMIC(struct ring *) ring;
        ATOMIC(int) refusal; /* final: that worker makes do with the other backend */
    } slots[TWILL_MAX_WORKERS];
};

int rings_new(struct rings **out, struct event_set *set, const twill_options *options,
              unsigned cpus)
{
    struct rings *const rings = memory_zeroed(1, sizeof *rings);
    if (!rings)
        return -ENOMEM;
    unsigned total = options->ring_depth;
    if (total == 0)
        total = MIN(MAX(cpus * DEPTH_FOR_EACH_CPU, LEAST_TOTAL_DEPTH), GREATEST_DEPTH);
    /* The kernel would round up to a power of two, and so exceed the total. */
    const unsigned share = MIN(MAX(total / options->workers, 1), GREATEST_DEPTH);
    rings->depth = 1U << (log2_ceiling(share + 1) - 1);
    rings->set = set;
    pthread_mutex_init(&rings->making, NULL);
    *out = rings;
    return 0;
}

static struct ring *existing_ring(const struct rings *rings, unsigned index)
{
    /* Pairs with the store in make_ring. */
    return load_acquire(&rings->slots[index].ring);
}

/*
 * The kernel tears a closed ring down in the background, and interrupts each thread that has used
 * it. That must not hit the program's later calls, so this waits until the rings have dropped a
 * pipe's end, which they do last.
 */
void rings_delete(struct rings *rings)
{
    int ends[2] = {-1, -1};
    const bool has_pipe = SYSTEM(pipe2(ends, O_CLOEXEC)) == 0;
    for (unsigned index = 0; index < TWILL_MAX_WORKERS; index++) {
        if (existing_ring(rings, index))
            ring_delete(existing_ring(rings, index), ends[1]);
    }
    if (has_pipe) {
        (void)SYSTEM_ONCE(close(ends[1]));
        (void)SYSTEM(poll(&(struct pollfd){.fd = ends[0]}, 1, LONGEST_TEARDOWN_MS));
        (void)SYSTEM_ONCE(close(ends[0]));
    }
    pthread_mutex_destroy(&rings->making);
    free(rings);
}

static COLD int make_ring(struct rings *rings, unsigned index)
{
    pthread_mutex_lock(&rings->making);
    int refusal = load_relaxed(&rings->slots[index].refusal);
    if (!refusal && !existing_ring(rings, index)) {
        struct ring *ring = NULL;
        refusal = ring_new(&ring, rings->set, index, rings->depth);
        store_relaxed(&rings->slots[index].refusal, refusal);
        /* Pairs with existing_ring. */
        store_release(&rings->slots[index].ring, ring);
    }
    pthread_mutex_unlock(&rings->making);
    return refusal;
}

/* NULL if the calling worker cannot have one. */
static struct ring *own_ring(struct rings *rings)
{
    const unsigned index = this_worker()->index;
    if (unlikely(!existing_ring(rings, index)) && !load_relaxed(&rings->slots[index].refusal))
        (void)make_ring(rings, index);
    return existing_ring(rings, index);
}

int rings_check(struct rings *rings)
{
    return make_ring(rings, 0);
}

const char *rings_explain(int refusal)
{
    switch (refusal) {
    case -ENOSYS:
        return "the kernel does not have it";
    case -EPERM:
        return "a seccomp filter or kernel.io_uring_disabled forbids it";
    case -EOPNOTSUPP:
        return "the kernel is older than 5.12";
    case -ENOMEM:
        return "RLIMIT_MEMLOCK or memory has no room for a ring";
    default:
        return twill_strerror(refusal);
    }
}

bool rings_have_queued(const struct rings *rings, const struct worker *worker)
{
    const struct ring *const ring = existing_ring(rings, worker->index);
    return ring && load_relaxed(&ring->has_queued);
}

HOT void rings_flush(struct rings *rings, const struct worker *worker)
{
    struct ring *const ring = existing_ring(rings, worker->index);
    if (ring)
        ring_flush(ring);
}

/* An operation completes on the thread that submitted it, and fails if that thread has exited. */
void rings_retire(struct rings *rings, const struct worker *worker)
{
    for (unsigned index = 0; index < scheduler_worker_slots(worker->scheduler); index++) {
        struct ring *const ring = existing_ring(rings, index);
        if (ring && (index == worker->index || load_relaxed(&ring->is_shared)))
            ring_recall(ring);
    }
}

bool rings_are_busy(const struct rings *rings)
{
    for (unsigned index = 0; index < TWILL_MAX_WORKERS; index++) {
        const struct ring *const ring = existing_ring(rings, index);
        if (ring && (load_relaxed(&ring->has_queued) ||
                     load_relaxed(&ring->completions) != load_relaxed(&ring->submissions)))
            return true;
    }
    return false;
}

void rings_count(const struct rings *rings, struct io_counts *counts)
{
    for (unsigned index = 0; index < TWILL_MAX_WORKERS; index++) {
        const struct ring *const ring = existing_ring(rings, index);
        if (ring) {
            counts->submissions += load_relaxed(&ring->submissions);
            counts->completions += load_relaxed(&ring->completions);
        }
    }
}

/* What a ring does with flags and control data has changed from one kernel to the next. */
static bool suits_a_ring(const struct operation *operation)
{
    if (operation->kind == OP_RECVMSG || operation->kind == OP_SENDMSG)
        return operation->flags == 0 && operation->message->msg_controllen == 0;
    return true;
}

/* Returns what ended the wait, if that was not the request's completion. */
static int await_socket(struct ring *ring, struct request *request, twill_io *io,
                        twill_time deadline)
{
    struct twill_fiber *const self = request->waiter.fiber;
    struct readiness_waiter on_abort;
    int error = 0;
    readiness_enlist(io->readiness, &on_abort, 0, self);
    if (likely(!io_is_aborted(io)) || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    readiness_delist(io->readiness, &on_abort);
    ring_finish(ring, request, io);
    return error;
}

static bool was_stopped(const struct request *request)
{
    return request->result == -ECANCELED || request->result == -EINTR || request->result == -EAGAIN;
}

static bool is_half_sent(const struct operation *operation, int result)
{
    size_t length = operation->kind == OP_SEND ? operation->length : 0;
    for (size_t i = 0; operation->kind == OP_SENDMSG && i < operation->message->msg_iovlen; i++)
        length += operation->message->msg_iov[i].iov_len;
    return result > 0 && (size_t)result < length;
}

/* Runs before the turn's hook, so it does with a result whatever needs the turn. */
static void step_aside(struct pause_hook *hook, int outcome)
{
    (void)outcome;
    struct ring_wait *const wait = container_of(hook, struct ring_wait, hook);
    struct request *const request = &wait->request;
    ring_withdraw(wait->ring, request);
    if (was_stopped(request))
        return;
    if (wait->operation->kind == OP_ACCEPT) {
        store_relaxed(&wait->io->unclaimed, MAX(request->result, -1));
        readiness_wake_all(wait->io->readiness);
        request->result = -ECANCELED;
    } else if (is_half_sent(wait->operation, request->result)) {
        turn_withhold(hook);
    } else {
        request->result = (int)operation_result(wait->io, wait->operation, request->result);
    }
}

/* A request stays in flight through a pause unless its call has offered its turn. */
static ALWAYS_INLINE void begin_wait(struct ring_wait *wait, struct ring *ring, twill_io *io,
                                     const struct operation *operation)
{
    const struct worker *const worker = this_worker();
    (void)io_poller_use(worker->scheduler);
    wait->ring = ring;
    wait->io = io;
    wait->operation = operation;
    wait->is_hooked = worker->current->pause_hook != NULL;
    if (wait->is_hooked)
        pause_hook_push(worker, worker->current, &wait->hook, step_aside);
}

/* Gives the call's result, or -ECANCELED or WAIT_SET_ASIDE for a request that did nothing. */
static ALWAYS_INLINE ssize_t end_wait(struct ring_wait *wait)
{
    const struct request *const request = &wait->request;
    if (wait->is_hooked && pause_hook_pop(request->waiter.fiber, &wait->hook))
        return was_stopped(request) ? WAIT_SET_ASIDE : request->result;
    if (unlikely(was_stopped(request)))
        return -ECANCELED;
    return operation_result(wait->io, wait->operation, request->result);
}

static ssize_t perform(struct rings *rings, twill_io *io, const struct operation *operation,
                       twill_time deadline)
{
    for (struct ring *ring; (ring = own_ring(rings));) {
        struct ring_wait wait;
        begin_wait(&wait, ring, io, operation);
        ring_start(ring, &wait.request, io, operation);
        const int error = await_socket(ring, &wait.request, io, deadline);
        const ssize_t result = end_wait(&wait);
        if (likely(result != -ECANCELED) || io_is_aborted(io)) {
            wait_put_back(wait_self(), error);
            return result == -ECANCELED ? -EBADF : result;
        }
        if (error || wait.request.result == -EAGAIN)
            return error ? error : -EAGAIN;
    }
    return -EAGAIN;
}

static COLD void tell_tools_of_read(const struct operation *operation, size_t bytes)
{
    if (operation->kind == OP_RECV)
        tools_kernel_wrote(operation->buffer, bytes);
    if (operation->kind != OP_RECVMSG)
        return;
    tools_kernel_wrote(operation->message, sizeof *operation->message);
    tools_kernel_wrote(operation->message->msg_name, operation->message->msg_namelen);
    for (const struct iovec *vector = operation->message->msg_iov; bytes > 0; vector++) {
        tools_kernel_wrote(vector->iov_base, MIN(bytes, vector->iov_len));
        bytes -= MIN(bytes, vector->iov_len);
    }
}

ssize_t uring_perform(struct rings *rings, twill_io *io, const struct operation *operation,
                      twill_time deadline)
{
    if (!suits_a_ring(operation) || wait_is_signalled(wait_self()))
        return -EAGAIN;
    const ssize_t result = perform(rings, io, operation, deadline);
    if (result >= 0 && tools_include_valgrind())
        tell_tools_of_read(operation, (size_t)result);
    return result;
}

HOT ssize_t uring_send(struct rings *rings, twill_io *io, const void *buf, size_t n)
{
    struct ring *const ring = own_ring(rings);
    if (unlikely(!ring))
        return -EAGAIN;
    const struct operation operation = {OP_SEND, .length = n};
    struct ring_wait wait;
    begin_wait(&wait, ring, io, &operation);
    ring_start_send(ring, &wait.request, io, buf, n);
    (void)wait_block_fenced(this_worker(), wait.request.waiter.fiber, WAIT_GUARDED, TWILL_FOREVER);
    const ssize_t result = end_wait(&wait);
    return unlikely(result == -ECANCELED) ? -EAGAIN : result;
}
