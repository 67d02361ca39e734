#include "io/reactor/uring/uring.h"

#include <stdlib.h>
#include <sys/epoll.h>

#include "base/log.h"
#include "base/memory.h"
#include "os/backoff.h"
#include "os/clock.h"
#include "os/system.h"

/* The last came with Linux 5.12. */
#define NEEDED_FEATURES (IORING_FEAT_NODROP | IORING_FEAT_FAST_POLL | IORING_FEAT_NATIVE_WORKERS)

/* The most that Linux moves in one call. */
#define LONGEST_TRANSFER ((size_t)0x7ffff000)

/*
 * A send waits for room in epoll. On a ring it would block a kernel thread once the peer had shut
 * down its own writing, so each such client could cost a server a thread.
 */
#define SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)

/* Ample for a cancel that has found its request, and the delay that one which missed adds. */
#define TIME_BETWEEN_CANCELS TWILL_MS

/* With reap_lock. */
static void complete(struct request *request, int result, struct list *won)
{
    list_remove(request->list, &request->waiter.node);
    request->list = NULL;
    request->result = result;
    if (wait_claim(request->waiter.fiber)) {
        request->is_woken = true;
        list_append(won, &request->waiter.node);
    }
}

static HOT void reap(struct ring *ring)
{
    struct list won = {NULL};
    spin_lock(&ring->reap_lock);
    for (;;) {
        unsigned head;
        unsigned count = 0;
        struct io_uring_cqe *entry;
        io_uring_for_each_cqe(&ring->uring, head, entry)
        {
            struct request *const request = io_uring_cqe_get_data(entry);
            if (request)
                complete(request, entry->res, &won);
            count++;
        }
        io_uring_cq_advance(&ring->uring, count);
        owner_add(&ring->completions, count);
        if (!io_uring_cq_has_overflow(&ring->uring))
            break;
        const int saved = errno;
        (void)io_uring_get_events(&ring->uring);
        errno = saved;
    }
    spin_unlock(&ring->reap_lock);
    wait_queue_resume(won);
}

static void serve(struct event_source *source)
{
    reap(container_of(source, struct ring, source));
}

/* As io_uring_submit, but by way of system_call. */
static int enter(struct io_uring *uring)
{
    if (unlikely(system_is_watched()))
        return io_uring_submit(uring);
    uring->sq.sqe_head = uring->sq.sqe_tail;
    /* Pairs with the kernel's load of the tail, after which it reads the entries. */
    io_uring_smp_store_release(uring->sq.ktail, uring->sq.sqe_tail);
    return (int)system_call(SYS_io_uring_enter, uring->ring_fd, io_uring_sq_ready(uring), 0, 0, 0,
                            0);
}

/* With submit_lock. The caller has no wait prepared, or reaping could resume it. */
static HOT void submit(struct ring *ring)
{
    const struct worker *const worker = this_worker();
    if (!worker || worker->index != ring->owner)
        store_relaxed(&ring->is_shared, true);
    const int saved = errno;
    struct backoff backoff = {0};
    while (io_uring_sq_ready(&ring->uring) > 0) {
        const int count = enter(&ring->uring);
        if (count > 0) {
            owner_add(&ring->submissions, (uint64_t)count);
            continue;
        }
        if (count < 0 && count != -EINTR && count != -EAGAIN && count != -EBUSY &&
            count != -ENOMEM && count != -EBADR)
            fatal("io_uring_enter fails: was the ring's descriptor closed, or the call forbidden?");
        /* The kernel is short of memory, or of room for completions. */
        reap(ring);
        backoff_wait(&backoff);
    }
    errno = saved;
    store_relaxed(&ring->has_queued, false);
}

/* With submit_lock. */
static void make_room(struct ring *ring)
{
    if (unlikely(io_uring_sq_space_left(&ring->uring) == 0))
        submit(ring);
}

static void describe(struct io_uring_sqe *entry, int fd, const struct operation *operation)
{
    const unsigned length = (unsigned)MIN(operation->length, LONGEST_TRANSFER);
    switch (operation->kind) {
    case OP_RECV:
        io_uring_prep_recv(entry, fd, operation->buffer, length, 0);
        break;
    case OP_RECVMSG:
        io_uring_prep_recvmsg(entry, fd, operation->message, 0);
        break;
    case OP_ACCEPT:
        io_uring_prep_accept(entry, fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        break;
    case OP_SEND:
        io_uring_prep_send(entry, fd, operation->buffer, length, SEND_FLAGS);
        break;
    default:
        io_uring_prep_sendmsg(entry, fd, operation->message, SEND_FLAGS);
    }
}

/* Takes submit_lock, does wait_prepare, and returns the entry to describe the request in. */
static ALWAYS_INLINE struct io_uring_sqe *open_entry(struct ring *ring, struct request *request,
                                                     enum wait_mode mode, enum wait_kind kind,
                                                     const twill_io *io)
{
    const struct worker *const worker = this_worker();
    *request = (struct request){.waiter.fiber = worker->current,
                                .list = &ring->in_flight,
                                .runs_to_its_end = mode == WAIT_GUARDED};
    spin_lock(&ring->submit_lock);
    make_room(ring);
    wait_prepare_on(worker, worker->current, mode, kind, io);
    spin_lock(&ring->reap_lock);
    list_append(&ring->in_flight, &request->waiter.node);
    spin_unlock(&ring->reap_lock);
    return io_uring_get_sqe(&ring->uring);
}

static ALWAYS_INLINE void close_entry(struct ring *ring, struct request *request,
                                      struct io_uring_sqe *entry)
{
    io_uring_sqe_set_data(entry, request);
    store_relaxed(&ring->has_queued, true);
    spin_unlock(&ring->submit_lock);
}

void ring_start(struct ring *ring, struct request *request, const twill_io *io,
                const struct operation *operation)
{
    const enum wait_kind kind =
        operation_side(operation) == SIDE_READ ? WAIT_READABLE : WAIT_WRITABLE;
    struct io_uring_sqe *const entry = open_entry(ring, request, WAIT_UNTIL_SIGNALLED, kind, io);
    describe(entry, io->fd, operation);
    close_entry(ring, request, entry);
}

HOT void ring_start_send(struct ring *ring, struct request *request, const twill_io *io,
                         const void *buf, size_t n)
{
    struct io_uring_sqe *const entry = open_entry(ring, request, WAIT_GUARDED, WAIT_WRITABLE, io);
    io_uring_prep_send(entry, io->fd, buf, MIN(n, LONGEST_TRANSFER), SEND_FLAGS);
    close_entry(ring, request, entry);
}

/*
 * With submit_lock. The request may be gone; but a later one at its address comes later in the
 * queue too, so it is not the one cancelled.
 */
static void queue_cancel(struct ring *ring, const struct request *request)
{
    make_room(ring);
    struct io_uring_sqe *const entry = io_uring_get_sqe(&ring->uring);
    io_uring_prep_cancel64(entry, (uintptr_t)request, 0);
    io_uring_sqe_set_data(entry, NULL);
}

/*
 * At once, since the ring's own worker may be asleep or gone. A cancel does not find a request that
 * the kernel is about to try again, and no event says when it would. So callers repeat it until the
 * request is done.
 */
static void cancel(struct ring *ring, const struct request *request)
{
    spin_lock(&ring->submit_lock);
    queue_cancel(ring, request);
    submit(ring);
    spin_unlock(&ring->submit_lock);
    reap(ring);
}

static bool is_in_flight(struct ring *ring, const struct request *request)
{
    spin_lock(&ring->reap_lock);
    const bool is_listed = request->list != NULL;
    spin_unlock(&ring->reap_lock);
    return is_listed;
}

void ring_withdraw(struct ring *ring, const struct request *request)
{
    for (struct backoff backoff = {0}; is_in_flight(ring, request); backoff_wait(&backoff))
        cancel(ring, request);
}

static void await_completion(struct ring *ring, const struct request *request, const twill_io *io,
                             twill_time deadline)
{
    struct twill_fiber *const self = request->waiter.fiber;
    spin_lock(&ring->reap_lock);
    const bool is_done = !request->list;
    if (!is_done)
        wait_prepare(self, WAIT_GUARDED, (enum wait_kind)load_relaxed(&self->wait_kind), io);
    spin_unlock(&ring->reap_lock);
    if (!is_done)
        (void)wait_block(self, WAIT_GUARDED, deadline);
}

void ring_finish(struct ring *ring, struct request *request, const twill_io *io)
{
    if (likely(request->is_woken))
        return;
    while (is_in_flight(ring, request)) {
        cancel(ring, request);
        await_completion(ring, request, io, clock_now() + TIME_BETWEEN_CANCELS);
    }
}

HOT void ring_flush(struct ring *ring)
{
    /* Whoever has the lock may be stuck in the kernel, and a rescuer must not join it. */
    if (load_relaxed(&ring->has_queued)) {
        if (this_worker()->index == ring->owner)
            spin_lock(&ring->submit_lock);
        else if (!spin_try_lock(&ring->submit_lock))
            return;
        submit(ring);
        spin_unlock(&ring->submit_lock);
    }
    if (load_relaxed(&ring->completions) != load_relaxed(&ring->submissions))
        reap(ring);
}

static struct request *request_of(struct list_node *node)
{
    return node ? container_of(node, struct request, waiter.node) : NULL;
}

/* False if none is left. With submit_lock, which keeps new requests out. */
static bool recall_one(struct ring *ring)
{
    spin_lock(&ring->reap_lock);
    struct request *const request = request_of(list_shift(&ring->in_flight));
    const bool cancels = request && !request->runs_to_its_end;
    if (request) {
        request->list = &ring->recalled;
        list_append(&ring->recalled, &request->waiter.node);
    }
    spin_unlock(&ring->reap_lock);
    if (cancels)
        queue_cancel(ring, request);
    return request != NULL;
}

static const struct request *first_recalled(struct ring *ring)
{
    spin_lock(&ring->reap_lock);
    const struct request *const request = request_of(ring->recalled.first);
    spin_unlock(&ring->reap_lock);
    return request;
}

/* Not a sleep in the ring, since another worker may reap the last completion. */
static bool await_recalled(struct ring *ring, twill_time deadline)
{
    for (struct backoff backoff = {0};; backoff_wait(&backoff)) {
        reap(ring);
        const bool is_done = !first_recalled(ring);
        if (is_done || clock_now() >= deadline)
            return is_done;
    }
}

void ring_recall(struct ring *ring)
{
    do {
        spin_lock(&ring->submit_lock);
        const struct request *const missed = first_recalled(ring);
        if (missed)
            queue_cancel(ring, missed);
        /* Each time, since this submits whatever the ring's own worker has queued meanwhile. */
        while (recall_one(ring)) {
        }
        submit(ring);
        spin_unlock(&ring->submit_lock);
    } while (!await_recalled(ring, clock_now() + TIME_BETWEEN_CANCELS));
}

static int set_up(struct ring *ring, struct event_set *set, unsigned depth)
{
    struct io_uring_params params;
    int error;
    do {
        params = (struct io_uring_params){0};
        error = io_uring_queue_init_params(depth, &ring->uring, &params);
    } while (error == -ENOMEM && (depth /= 2) > 0);
    if (error)
        return error;
    /* A seccomp filter may allow the setup and forbid the rest. */
    error = (params.features & NEEDED_FEATURES) == NEEDED_FEATURES
                ? io_uring_get_events(&ring->uring)
                : -EOPNOTSUPP;
    if (!error)
        error = event_set_add_source(set, ring->uring.ring_fd, EPOLLIN, &ring->source);
    if (error)
        io_uring_queue_exit(&ring->uring);
    return error;
}

int ring_new(struct ring **out, struct event_set *set, unsigned owner, unsigned depth)
{
    struct ring *const ring = memory_lines(sizeof *ring);
    if (!ring)
        return -ENOMEM;
    ring->source.serve = serve;
    ring->owner = owner;
    const int saved = errno;
    const int error = set_up(ring, set, depth);
    errno = saved;
    if (error)
        free(ring);
    else
        *out = ring;
    return error;
}

void ring_delete(struct ring *ring, int witness)
{
    const int saved = errno;
    if (witness >= 0)
        (void)io_uring_register_files(&ring->uring, &witness, 1);
    io_uring_queue_exit(&ring->uring);
    errno = saved;
    free(ring);
}
