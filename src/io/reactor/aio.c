#include "io/reactor/aio.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "fiber/tools.h"
#include "os/system.h"

/* All processes share fs.aio-max-nr, 65,536 by default. Requests past the depth go to helpers. */
enum { DEPTH_FOR_EACH_WORKER = 256, GREATEST_DEPTH = 4096 };

/* Lives in its fiber's frame. */
struct aio_request {
    struct iocb iocb;
    struct inbox_node node;
    struct twill_fiber *fiber;
    ssize_t result;
};

static void complete(struct iocb *iocb, ssize_t result)
{
    struct aio_request *const request = container_of(iocb, struct aio_request, iocb);
    struct twill_fiber *const fiber = request->fiber;
    request->result = result;
    if (wait_claim(fiber))
        wait_resume(fiber);
}

static aio_context_t context_of(const struct aio *aio)
{
    /* Pairs with the store in open_context, so that completion_fd is seen too. */
    return load_acquire(&aio->context);
}

/* A context is the address of its queue, whose head a program may move itself (fs/aio.c). */
struct completion_queue {
    uint32_t id, capacity;
    _Atomic uint32_t head, tail;
    uint32_t magic, compatible_features, incompatible_features, header_length;
    struct io_event events[];
};

static struct completion_queue *queue_of(aio_context_t context)
{
    return (struct completion_queue *)context;
}

static bool is_known_layout(const struct completion_queue *queue)
{
    return queue->magic == 0xa10a10a1 && queue->incompatible_features == 0;
}

static size_t take_events(struct aio *aio, struct io_event events[AIO_BATCH])
{
    struct completion_queue *const queue = queue_of(context_of(aio));
    if (!is_known_layout(queue)) {
        const ssize_t count = SYSTEM_REPEAT(SYSTEM_RAW_ONCE(
            SYS_io_getevents, context_of(aio), 0L, (long)AIO_BATCH, events, &(struct timespec){0}));
        return (size_t)MAX(count, 0);
    }
    /* The kernel moves the tail before it signals completion_fd, which brings another look. */
    if (load_relaxed(&queue->head) == load_relaxed(&queue->tail))
        return 0;
    spin_lock(&aio->reaping);
    /* Pairs with the kernel's barrier between filling an event and moving the tail. */
    const uint32_t tail = load_acquire(&queue->tail);
    uint32_t head = load_relaxed(&queue->head);
    size_t count = 0;
    for (; head != tail && count < AIO_BATCH; head = head + 1 < queue->capacity ? head + 1 : 0)
        events[count++] = queue->events[head];
    /* Pairs with the kernel's load, after which it reuses these events' places. */
    store_release(&queue->head, head);
    spin_unlock(&aio->reaping);
    return count;
}

static void reap(struct aio *aio)
{
    struct io_event events[AIO_BATCH];
    for (size_t count = AIO_BATCH; count == AIO_BATCH && (count = take_events(aio, events)) > 0;) {
        /* Pairs with submit. The kernel orders the two too, but the C memory model cannot tell. */
        (void)load_acquire(&aio->submissions);
        fetch_add(&aio->completions, count, RELAXED);
        for (size_t i = 0; i < count; i++)
            complete((struct iocb *)(uintptr_t)events[i].obj, (ssize_t)events[i].res);
    }
}

static void serve(struct event_source *source)
{
    reap(container_of(source, struct aio, source));
}

static void submit(struct aio *aio, struct iocb **batch, size_t count)
{
    /* Pairs with reap, which may run on another worker before io_submit has returned. */
    fetch_add(&aio->submissions, count, RELEASE);
    for (size_t done = 0; done < count;) {
        const ssize_t taken =
            SYSTEM_RAW_ONCE(SYS_io_submit, context_of(aio), count - done, batch + done);
        if (taken > 0) {
            done += (size_t)taken;
        } else {
            fetch_add(&aio->completions, 1, RELAXED);
            complete(batch[done++], -EAGAIN);
        }
    }
}

HOT void aio_flush(struct aio *aio)
{
    struct inbox_node *node = inbox_take_in_order(&aio->queued);
    while (unlikely(node)) {
        struct iocb *batch[AIO_BATCH];
        size_t count = 0;
        for (; node && count < AIO_BATCH; node = node->next)
            batch[count++] = &container_of(node, struct aio_request, node)->iocb;
        submit(aio, batch, count);
    }
    if (unlikely(load_relaxed(&aio->completions) != load_relaxed(&aio->submissions)))
        reap(aio);
}

/* With `opening` locked. */
static void open_context(struct aio *aio)
{
    if (aio->completion_fd < 0) {
        const int fd = (int)SYSTEM(syscall(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK));
        if (fd < 0)
            return;
        /* Each completion makes an edge, so the counter never has to be read. */
        if (event_set_add_source(aio->set, fd, EPOLLIN | EPOLLET, &aio->source) != 0) {
            (void)SYSTEM_ONCE(syscall(SYS_close, fd));
            return;
        }
        aio->completion_fd = fd;
    }
    aio_context_t context = 0;
    /* Pairs with context_of. */
    if (SYSTEM_ONCE(syscall(SYS_io_setup, (unsigned long)aio->depth, &context)) == 0)
        store_release(&aio->context, context);
}

static bool has_context(struct aio *aio)
{
    if (likely(context_of(aio)))
        return true;
    pthread_mutex_lock(&aio->opening);
    if (!context_of(aio))
        open_context(aio);
    pthread_mutex_unlock(&aio->opening);
    return context_of(aio) != 0;
}

/* RWF_NOWAIT may cut a request short or refuse it, where the plain call would go on. */
static bool is_final(ssize_t result, size_t length)
{
    if (result >= 0)
        return (size_t)result == length;
    return result != -EAGAIN && result != -EOPNOTSUPP && result != -EINVAL && result != -EINTR;
}

ssize_t aio_perform(struct aio *aio, int fd, const struct operation *operation,
                    const void *wait_object)
{
    if (!has_context(aio))
        return -EAGAIN;
    const struct iovec buffer = operation->vector[0];
    const bool reads = operation->kind == OP_READV;
    /* Without RWF_NOWAIT, io_submit would hold its worker for locks and for block maps. */
    struct aio_request request = {
        .iocb = {.aio_lio_opcode = reads ? IOCB_CMD_PREAD : IOCB_CMD_PWRITE,
                 .aio_rw_flags = RWF_NOWAIT,
                 .aio_fildes = (uint32_t)fd,
                 .aio_buf = (uintptr_t)buffer.iov_base,
                 .aio_nbytes = buffer.iov_len,
                 .aio_offset = operation->offset,
                 .aio_flags = IOCB_FLAG_RESFD,
                 .aio_resfd = (uint32_t)aio->completion_fd},
        .fiber = wait_self()};
    wait_prepare(request.fiber, WAIT_GUARDED, WAIT_FILE, wait_object);
    (void)inbox_push(&aio->queued, &request.node);
    (void)wait_block(request.fiber, WAIT_GUARDED, TWILL_FOREVER);
    if (reads && request.result > 0)
        tools_kernel_wrote(buffer.iov_base, (size_t)request.result);
    return is_final(request.result, buffer.iov_len) ? request.result : -EAGAIN;
}

void aio_prepare(struct aio *aio, struct event_set *set, unsigned workers)
{
    aio->set = set;
    aio->source.serve = serve;
    aio->depth = MIN(workers * DEPTH_FOR_EACH_WORKER, GREATEST_DEPTH);
    aio->completion_fd = -1;
    pthread_mutex_init(&aio->opening, NULL);
}

void aio_destroy(struct aio *aio)
{
    if (context_of(aio))
        (void)SYSTEM_ONCE(syscall(SYS_io_destroy, context_of(aio)));
    if (aio->completion_fd >= 0)
        (void)SYSTEM_ONCE(syscall(SYS_close, aio->completion_fd));
    pthread_mutex_destroy(&aio->opening);
}
