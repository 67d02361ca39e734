#include "io/reactor/uring/uring.h"

#include <liburing.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include <twill/version.h>

#include "base/log.h"
#include "base/memory.h"
#include "os/backoff.h"
#include "os/clock.h"

/* The last came with Linux 5.12. */
#define NEEDED_FEATURES (IORING_FEAT_NODROP | IORING_FEAT_FAST_POLL | IORING_FEAT_NATIVE_WORKERS)

/* The most that Linux moves in one call. */
#define LONGEST_TRANSFER ((size_t)0x7ffff000)

/*
 * A send waits for room in epoll. On a uring it would block a kernel thread once the peer had shut
 * down its own writing, so each such client could cost a server a thread.
 */
#define SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)

static void complete(struct uring *uring, struct uring_request *request, int result,
                     struct list *won)
{
    ASSERT_LOCKED(&uring->reap_lock);
    list_remove(request->list, &request->waiter.node);
    request->list = NULL;
    request->result = result;
    if (wait_claim(request->waiter.fiber)) {
        request->is_woken = true;
        list_append(won, &request->waiter.node);
    }
}

static HOT void reap(struct uring *uring)
{
    struct list won = {NULL};
    spin_lock(&uring->reap_lock);
    for (;;) {
        unsigned head;
        unsigned count = 0;
        struct io_uring_cqe *entry;
        io_uring_for_each_cqe(uring->queues, head, entry)
        {
            struct uring_request *const request = io_uring_cqe_get_data(entry);
            if (request)
                complete(uring, request, entry->res, &won);
            count++;
        }
        io_uring_cq_advance(uring->queues, count);
        owner_add(&uring->completions, count);
        if (!io_uring_cq_has_overflow(uring->queues))
            break;
        const int saved = errno;
        (void)io_uring_get_events(uring->queues);
        errno = saved;
    }
    spin_unlock(&uring->reap_lock);
    wait_queue_resume(won);
}

static void serve(struct event_source *source)
{
    reap(container_of(source, struct uring, source));
}

/* The caller has no wait prepared, or reaping could resume it. */
static HOT void submit(struct uring *uring)
{
    ASSERT_LOCKED(&uring->submit_lock);
    const struct worker *const worker = this_worker();
    if (!worker || worker->index != uring->owner)
        store_relaxed(&uring->is_shared, true);
    const int saved = errno;
    struct backoff backoff = {0};
    while (io_uring_sq_ready(uring->queues) > 0) {
        const int count = io_uring_submit(uring->queues);
        if (count > 0) {
            owner_add(&uring->submissions, (uint64_t)count);
            continue;
        }
        if (count < 0 && count != -EINTR && count != -EAGAIN && count != -EBUSY &&
            count != -ENOMEM && count != -EBADR)
            fatal("io_uring_enter fails: was the ring's descriptor closed, or the call forbidden?");
        /* The kernel is short of memory, or of room for completions. */
        reap(uring);
        backoff_wait(&backoff);
    }
    errno = saved;
    store_relaxed(&uring->has_queued, false);
}

static void make_room(struct uring *uring)
{
    ASSERT_LOCKED(&uring->submit_lock);
    if (unlikely(io_uring_sq_space_left(uring->queues) == 0))
        submit(uring);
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
    case OP_SEND:
        io_uring_prep_send(entry, fd, operation->buffer, length, SEND_FLAGS);
        break;
    default:
        io_uring_prep_sendmsg(entry, fd, operation->message, SEND_FLAGS);
    }
}

HOT void uring_start(struct uring *uring, struct uring_request *request, int fd,
                     const struct operation *operation, const void *wait_object)
{
    const struct worker *const worker = this_worker();
    const bool is_send = operation_side(operation) == SIDE_WRITE;
    *request = (struct uring_request){
        .waiter.fiber = worker->current, .list = &uring->in_flight, .is_send = is_send};
    spin_lock(&uring->submit_lock);
    make_room(uring);
    wait_prepare_on(worker, worker->current, is_send ? WAIT_GUARDED : WAIT_UNTIL_SIGNALLED,
                    operation_wait_kind(operation), wait_object);
    spin_lock(&uring->reap_lock);
    list_append(&uring->in_flight, &request->waiter.node);
    spin_unlock(&uring->reap_lock);
    struct io_uring_sqe *const entry = io_uring_get_sqe(uring->queues);
    describe(entry, fd, operation);
    io_uring_sqe_set_data(entry, request);
    store_relaxed(&uring->has_queued, true);
    spin_unlock(&uring->submit_lock);
}

/*
 * The request may be gone; but a later one at its address comes later in the queue too, so it is
 * not the one cancelled.
 */
static void queue_cancel(struct uring *uring, const struct uring_request *request)
{
    make_room(uring);
    struct io_uring_sqe *const entry = io_uring_get_sqe(uring->queues);
    io_uring_prep_cancel64(entry, (uintptr_t)request, 0);
    io_uring_sqe_set_data(entry, NULL);
}

/*
 * At once, since the uring's own worker may be asleep or gone. A cancel does not find a request
 * that the kernel is about to try again, and no event says when it would. So callers repeat it
 * until the request is done.
 */
static void cancel(struct uring *uring, const struct uring_request *request)
{
    spin_lock(&uring->submit_lock);
    queue_cancel(uring, request);
    submit(uring);
    spin_unlock(&uring->submit_lock);
    reap(uring);
}

static bool is_in_flight(struct uring *uring, const struct uring_request *request)
{
    spin_lock(&uring->reap_lock);
    const bool is_listed = request->list != NULL;
    spin_unlock(&uring->reap_lock);
    return is_listed;
}

void uring_withdraw(struct uring *uring, const struct uring_request *request)
{
    for (struct backoff backoff = {0}; is_in_flight(uring, request); backoff_wait(&backoff))
        cancel(uring, request);
}

static void await_completion(struct uring *uring, const struct uring_request *request,
                             twill_time deadline)
{
    struct twill_fiber *const self = request->waiter.fiber;
    spin_lock(&uring->reap_lock);
    const bool is_done = !request->list;
    if (!is_done)
        wait_prepare(self, WAIT_GUARDED, (enum wait_kind)load_relaxed(&self->wait_kind),
                     load_relaxed(&self->wait_object));
    spin_unlock(&uring->reap_lock);
    if (!is_done)
        (void)wait_block(self, WAIT_GUARDED, deadline);
}

void uring_finish(struct uring *uring, struct uring_request *request)
{
    if (likely(request->is_woken))
        return;
    while (is_in_flight(uring, request)) {
        cancel(uring, request);
        await_completion(uring, request, clock_now() + URING_CANCEL_PERIOD);
    }
}

HOT void uring_flush(struct uring *uring)
{
    /* Whoever has the lock may be stuck in the kernel, and a rescuer must not join it. */
    if (load_relaxed(&uring->has_queued)) {
        if (this_worker()->index == uring->owner)
            spin_lock(&uring->submit_lock);
        else if (!spin_try_lock(&uring->submit_lock))
            return;
        submit(uring);
        spin_unlock(&uring->submit_lock);
    }
    if (load_relaxed(&uring->completions) != load_relaxed(&uring->submissions))
        reap(uring);
}

static struct uring_request *request_of(struct list_node *node)
{
    return node ? container_of(node, struct uring_request, waiter.node) : NULL;
}

/* False if none is left. submit_lock keeps new requests out. */
static bool recall_one(struct uring *uring)
{
    ASSERT_LOCKED(&uring->submit_lock);
    spin_lock(&uring->reap_lock);
    struct uring_request *const request = request_of(list_shift(&uring->in_flight));
    const bool cancels = request && !request->is_send;
    if (request) {
        request->list = &uring->recalled;
        list_append(&uring->recalled, &request->waiter.node);
    }
    spin_unlock(&uring->reap_lock);
    if (cancels)
        queue_cancel(uring, request);
    return request != NULL;
}

static const struct uring_request *first_recalled(struct uring *uring)
{
    spin_lock(&uring->reap_lock);
    const struct uring_request *const request = request_of(uring->recalled.first);
    spin_unlock(&uring->reap_lock);
    return request;
}

/* It must not sleep in the uring, since another worker may reap the last completion. */
static bool await_recalled(struct uring *uring, twill_time deadline)
{
    for (struct backoff backoff = {0};; backoff_wait(&backoff)) {
        reap(uring);
        const bool is_done = !first_recalled(uring);
        if (is_done || clock_now() >= deadline)
            return is_done;
    }
}

void uring_recall(struct uring *uring)
{
    do {
        spin_lock(&uring->submit_lock);
        const struct uring_request *const missed = first_recalled(uring);
        if (missed)
            queue_cancel(uring, missed);
        /* Each time, since this submits whatever the uring's own worker has queued meanwhile. */
        while (recall_one(uring)) {
        }
        submit(uring);
        spin_unlock(&uring->submit_lock);
    } while (!await_recalled(uring, clock_now() + URING_CANCEL_PERIOD));
}

static int set_up(struct uring *uring, struct event_set *set, unsigned depth)
{
    struct io_uring_params params;
    int error;
    do {
        params = (struct io_uring_params){0};
        error = io_uring_queue_init_params(depth, uring->queues, &params);
    } while (error == -ENOMEM && (depth /= 2) > 0);
    if (error)
        return error;
    /* A seccomp filter may allow the setup and forbid the rest. */
    error = (params.features & NEEDED_FEATURES) == NEEDED_FEATURES
                ? io_uring_get_events(uring->queues)
                : -EOPNOTSUPP;
    if (!error)
        error = event_set_add_source(set, uring->queues->ring_fd, EPOLLIN, &uring->source);
    if (error)
        io_uring_queue_exit(uring->queues);
    return error;
}

int uring_new(struct uring **out, struct event_set *set, unsigned owner, unsigned depth)
{
    struct uring *const uring = memory_lines(sizeof *uring + sizeof *uring->queues);
    if (!uring)
        return -ENOMEM;
    uring->queues = (struct io_uring *)(void *)(uring + 1);
    uring->source.serve = serve;
    uring->owner = owner;
    const int saved = errno;
    const int error = set_up(uring, set, depth);
    errno = saved;
    if (error)
        free(uring);
    else
        *out = uring;
    return error;
}

const char *uring_explain(int error_of_new)
{
    switch (error_of_new) {
    case -ENOSYS:
        return "the kernel does not have it";
    case -EPERM:
        return "a seccomp filter or kernel.io_uring_disabled forbids it";
    case -EOPNOTSUPP:
        return "the kernel is older than 5.12";
    case -ENOMEM:
        return "RLIMIT_MEMLOCK or memory has no room for a ring";
    default:
        return twill_strerror(error_of_new);
    }
}

void uring_delete(struct uring *uring, int held_fd)
{
    const int saved = errno;
    if (held_fd >= 0)
        (void)io_uring_register_files(uring->queues, &held_fd, 1);
    io_uring_queue_exit(uring->queues);
    errno = saved;
    free(uring);
}
