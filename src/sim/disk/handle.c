#include "sim/disk/handle.h"

#include <linux/falloc.h>
#include <stdlib.h>
#include <sys/file.h>

#include "base/memory.h"
#include "base/random.h"
#include "sim/disk/names.h"
#include "sim/disk/path_calls.h"
#include "sim/net/socket.h"
#include "sim/simulation.h"

/* Linux's MAX_RW_COUNT. */
#define LONGEST_CALL ((size_t)0x7ffff000)

struct handle {
    twill_io *io;
    struct device *device;
    struct inode *inode; /* NULL once it is detached */
    struct list *list;
    struct list_node node;
    int flags;
    int lock; /* LOCK_SH, LOCK_EX or LOCK_UN */
    bool is_aborted;
    uint64_t position;
    uint64_t failed_syncs; /* those of the inode that it has reported, or that came before it */
};

static bool allows(const struct handle *handle, int access)
{
    return (handle->flags & O_ACCMODE) == access || (handle->flags & O_ACCMODE) == O_RDWR;
}

static bool is_misaligned(const struct handle *handle, const struct file_request *request,
                          uint64_t at)
{
    if (!(handle->flags & O_DIRECT))
        return false;
    for (const struct iovec *v = request->vector; v < request->vector + request->count; v++)
        at |= v->iov_len > 0 ? v->iov_len | (uintptr_t)v->iov_base : 0;
    return at % SECTOR_BYTES != 0;
}

static size_t length_of(const struct file_request *request)
{
    return MIN(vector_size(request->vector, (size_t)request->count), LONGEST_CALL);
}

static uint64_t offset_of(const struct handle *handle, const struct file_request *request)
{
    return request->at == AT_FILE_POSITION ? handle->position : (uint64_t)request->at;
}

static void copy_out(struct content *content, const struct iovec *vector, uint64_t at, size_t n)
{
    for (const struct iovec *v = vector; n > 0; v++) {
        const size_t part = MIN(v->iov_len, n);
        content_read(content, at, v->iov_base, part);
        at += part;
        n -= part;
    }
}

static ssize_t count_moved(struct handle *handle, const struct file_request *request, uint64_t at,
                           size_t n)
{
    if (request->at == AT_FILE_POSITION)
        handle->position = at + n;
    return (ssize_t)n;
}

static ssize_t read_file(struct handle *handle, const struct file_request *request)
{
    struct inode *const file = handle->inode;
    const uint64_t at = offset_of(handle, request);
    const size_t n = length_of(request);
    if (!allows(handle, O_RDONLY))
        return -EBADF;
    if (n > 0 && is_directory(file))
        return -EISDIR;
    if (n == 0 || at >= file->content.cached.size)
        return 0;
    if (is_misaligned(handle, request, at))
        return -EINVAL;
    if (device_fails(handle->device, MISHAP_READ, file->label))
        return -EIO;
    const size_t count = MIN(n, file->content.cached.size - at);
    copy_out(&file->content, request->vector, at, count);
    return count_moved(handle, request, at, count);
}

/* Settles the result, and leaves the bytes to the inode's `writing`. */
static ssize_t begin_write(struct handle *handle, const struct file_request *request)
{
    struct inode *const file = handle->inode;
    struct content *const content = &file->content;
    writing_finish(&file->writing, content);
    const uint64_t at =
        handle->flags & O_APPEND ? content->cached.size : offset_of(handle, request);
    size_t n = length_of(request);
    if (!allows(handle, O_WRONLY))
        return -EBADF;
    if (n == 0 || at >= LARGEST_FILE)
        return n == 0 ? 0 : -EFBIG;
    if (is_misaligned(handle, request, at))
        return -EINVAL;
    if (!(n = content_reserve(content, at, MIN(n, LARGEST_FILE - at), file->label)))
        return -ENOSPC;
    inode_touch(file);
    const bool fails = device_fails(handle->device, MISHAP_WRITE, file->label);
    if (fails) {
        n = random_below(&handle->device->random, (uint32_t)n);
        n -= handle->flags & O_DIRECT ? n % SECTOR_BYTES : 0;
    }
    writing_begin(&file->writing, handle->io, request->vector, at, n);
    return fails ? -EIO : count_moved(handle, request, at, n);
}

/* Spends a call's time on the write that it has begun, with a pause between any two pieces. */
static void write_in_pieces(const struct handle *handle)
{
    struct inode *const file = handle->inode;
    const uint64_t number = file->writing.number;
    const twill_time end = device_draw_end(handle->device, PACE_CACHE);
    while (handle->inode && file->writing.number == number && file->writing.n > 0) {
        writing_advance(&file->writing, &file->content);
        if (file->writing.n > 0)
            device_work_part(handle->device, handle->io, end);
    }
    device_work_until(handle->io, end);
}

static int allocate(const struct handle *handle, const struct file_request *request)
{
    struct inode *const file = handle->inode;
    const uint64_t at = (uint64_t)request->at;
    const uint64_t n = (uint64_t)request->length;
    const int mode = request->flags & ~FALLOC_FL_KEEP_SIZE;
    const bool keeps_size = request->flags & FALLOC_FL_KEEP_SIZE;
    const bool punches = mode == FALLOC_FL_PUNCH_HOLE && keeps_size;
    if (mode != 0 && mode != FALLOC_FL_ZERO_RANGE && !punches)
        return -EOPNOTSUPP;
    if (!allows(handle, O_WRONLY))
        return -EBADF;
    if (at + n > LARGEST_FILE)
        return -EFBIG;
    writing_finish(&file->writing, &file->content);
    if (!punches && !content_reserve_all(&file->content, at, n, file->label))
        return -ENOSPC;
    if (mode != 0)
        content_zero(&file->content, at, n, punches);
    if (!keeps_size && at + n > file->content.cached.size)
        content_resize(&file->content, at + n);
    inode_touch(file);
    return 0;
}

static int set_lock(struct handle *handle, int kind)
{
    struct inode *const inode = handle->inode;
    inode->shared_locks -= handle->lock == LOCK_SH;
    inode->is_locked &= handle->lock != LOCK_EX;
    handle->lock = LOCK_UN;
    if (kind != LOCK_UN && (inode->is_locked || (kind == LOCK_EX && inode->shared_locks > 0)))
        return -EWOULDBLOCK;
    handle->lock = kind;
    inode->shared_locks += kind == LOCK_SH;
    inode->is_locked |= kind == LOCK_EX;
    return 0;
}

/* Does all that a request asks but writes and syncs, without waiting. */
static ssize_t act(struct handle *handle, const struct file_request *request)
{
    if (!handle->inode || handle->is_aborted)
        return -EBADF;
    if (request->verb == FILE_READ)
        return read_file(handle, request);
    if (request->verb == FILE_ALLOCATE)
        return allocate(handle, request);
    if (request->verb == FILE_LOCK)
        return set_lock(handle, request->flags);
    if (request->verb == FILE_STAT)
        inode_describe(handle->inode, request->status);
    else if (request->verb == FILE_COPY_ACCESS)
        handle->inode->mode = request->status->st_mode;
    else if (allows(handle, O_WRONLY))
        return inode_resize(handle->inode, (uint64_t)request->length);
    else
        return -EINVAL;
    return 0;
}

/* Ends a sync that began when the device's stamp was `began`. */
static int finish_sync(struct handle *handle, uint64_t began, bool with_times)
{
    struct inode *const inode = handle->inode;
    if (!inode)
        return -EBADF;
    if (device_fails(handle->device, MISHAP_SYNC, inode->label)) {
        if (is_directory(inode))
            names_fail_sync(inode, began);
        else
            content_fail_sync(&inode->content, began);
        inode->failed_syncs++;
    } else if (is_directory(inode)) {
        names_sync(inode, began);
    } else {
        content_sync(&inode->content, began);
        if (with_times)
            inode->synced_modified = inode->modified;
    }
    const bool has_news = handle->failed_syncs != inode->failed_syncs;
    handle->failed_syncs = inode->failed_syncs;
    return has_news ? -EIO : 0;
}

static int sync_file(struct handle *handle, bool with_times, twill_time deadline)
{
    const uint64_t began = handle->device->stamp;
    const int error = device_queue(handle->device, PACE_SYNC, handle->io, deadline);
    return error ? error : finish_sync(handle, began, with_times);
}

/* O_SYNC has the bit of O_DSYNC too. */
static ssize_t sync_write(struct handle *handle, ssize_t written)
{
    const uint64_t began = handle->device->stamp;
    device_work(handle->device, PACE_SYNC, handle->io);
    const int error = finish_sync(handle, began, (handle->flags & O_SYNC) == O_SYNC);
    return error ? error : written;
}

static ssize_t write_file(struct handle *handle, const struct file_request *request,
                          bool acts_first)
{
    struct inode *const file = handle->inode;
    if (!file || handle->is_aborted)
        return -EBADF;
    const ssize_t result = begin_write(handle, request);
    const bool syncs = result > 0 && handle->flags & O_DSYNC;
    /* Only the end of the disk's own host would let go of the writer's buffers. */
    const bool may_pause = acts_first && twill_host_self() == handle->device->host;
    if (may_pause && file->writing.at % PAGE_BYTES + file->writing.n > PAGE_BYTES) {
        write_in_pieces(handle);
    } else {
        writing_finish(&file->writing, &file->content);
        if (acts_first && !syncs)
            device_work(handle->device, PACE_CACHE, handle->io);
    }
    return syncs ? sync_write(handle, result) : result;
}

/* Whether a real one is made with no helper thread, and so heeds no deadline. */
static bool is_made_on_the_spot(const struct handle *handle, const struct file_request *request)
{
    return request->verb == FILE_LOCK ||
           (request->verb == FILE_READ && !(handle->flags & O_DIRECT));
}

static ssize_t serve(void *state, const struct file_request *request, twill_time deadline)
{
    struct handle *const handle = state;
    if (!handle->inode || (handle->flags & O_PATH && request->verb != FILE_STAT))
        return -EBADF;
    if (deadline == TWILL_NOWAIT)
        return is_made_on_the_spot(handle, request) ? act(handle, request) : -ETIMEDOUT;
    if (request->verb == FILE_SYNC || request->verb == FILE_SYNC_DATA)
        return sync_file(handle, request->verb == FILE_SYNC, deadline);
    const bool acts_first =
        is_made_on_the_spot(handle, request) || device_acts_first(handle->device);
    const int error =
        acts_first ? 0 : device_queue(handle->device, PACE_CACHE, handle->io, deadline);
    if (error)
        return error;
    if (request->verb == FILE_WRITE)
        return write_file(handle, request, acts_first);
    const ssize_t result = act(handle, request);
    if (acts_first)
        device_work(handle->device, PACE_CACHE, handle->io);
    return result;
}

static void detach(struct handle *handle)
{
    struct inode *const inode = handle->inode;
    if (!inode)
        return;
    (void)set_lock(handle, LOCK_UN);
    writing_abandon(&inode->writing, handle->io);
    list_remove(handle->list, &handle->node);
    handle->inode = NULL;
    inode->handles--;
    inode_check_use(inode);
    inode_release(inode);
}

void handles_detach_all(struct list *handles)
{
    while (!list_is_empty(handles))
        detach(container_of(handles->first, struct handle, node));
}

static bool is_ready(void *handle, int op)
{
    (void)handle, (void)op;
    return true;
}

static void abort_handle(void *handle)
{
    ((struct handle *)handle)->is_aborted = true;
}

static int close_handle(void *state)
{
    struct handle *const handle = state;
    /* A reference may keep the twill_io for longer, and a crash must then free only that. */
    twill_simulation_track(handle->io, free);
    detach(handle);
    free(handle);
    return 0;
}

static int refuse_accept(void *handle, twill_io **out, twill_time deadline)
{
    (void)handle, (void)out, (void)deadline;
    return -ENOTSOCK;
}

static int refuse_shutdown(void *handle, int how, twill_time deadline)
{
    (void)handle, (void)how, (void)deadline;
    return -ENOTSOCK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is twill_io_ops's */
static int refuse_address(void *handle, bool of_peer, char *text, size_t size)
{
    (void)handle, (void)of_peer, (void)text, (void)size;
    return -ENOTSOCK;
}

static const twill_io_ops handle_ops = {.size = sizeof handle_ops,
                                        .ready = is_ready,
                                        .abort = abort_handle,
                                        .close = close_handle,
                                        .accept = refuse_accept,
                                        .shutdown = refuse_shutdown,
                                        .address = refuse_address};

static void discard(void *io)
{
    struct handle *const handle = twill_io_state(io, &handle_ops);
    detach(handle);
    free(handle);
    free(io);
}

int handle_open(twill_io **out, struct tree *tree, struct list *handles, const char *path,
                int flags, const twill_open_options *options)
{
    if (flags & O_PATH)
        flags &= O_PATH | O_DIRECTORY;
    struct inode *inode;
    const int error = path_open(&inode, tree, path, flags, options);
    if (error)
        return error;
    struct handle *const handle = memory_alloc(sizeof *handle);
    twill_io *io;
    if (!handle || twill_io_new(&io, &handle_ops, handle, NULL) != 0) {
        free(handle);
        inode_release(inode);
        return -ENOMEM;
    }
    *handle = (struct handle){io,
                              &tree->device,
                              inode,
                              handles,
                              .flags = flags,
                              .lock = LOCK_UN,
                              .failed_syncs = inode->failed_syncs};
    inode->handles++;
    list_append(handles, &handle->node);
    io_serve_as_file(io, serve);
    twill_simulation_track(io, discard);
    if (options->status)
        inode_describe(inode, options->status);
    *out = io;
    return 0;
}
