/*
 * Cached reads are made on the spot, and O_DIRECT calls at an offset go to io/reactor/aio.h. The
 * rest are plain system calls on helper threads. Nothing else keeps a file's position as read(2)
 * and write(2) do, or stops where they stop.
 */
#include "io/file_call.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/tuning.h"
#include "blocking/helpers.h"
#include "io/reactor/poller.h"
#include "io/warm_files.h"
#include "os/file_cache.h"
#include "os/system.h"

/* The most that a fiber sends in one call, so that it holds its worker well under a millisecond. */
#define LONGEST_CACHED_SEND ((size_t)1 << 20)

/* A file that gets more writes than this after a sync is not taken for a log. */
enum { WRITES_BETWEEN_SYNCS = 4 };

struct file_job {
    struct job job;
    twill_io *io;
    const struct operation *operation;
    struct io_call *ends;
    ssize_t result;
};

/* The program may change them at any time. With no answer, they are taken to allow no shortcut. */
static int status_flags(const twill_io *io)
{
    const int flags = (int)SYSTEM(fcntl(io->fd, F_GETFL));
    return flags < 0 ? O_DIRECT | O_APPEND : flags;
}

/*
 * A read that is wrongly taken for a cached one may hold its worker, since O_DIRECT waits for the
 * device in spite of RWF_NOWAIT. Its result is right all the same, so a few may pass before a
 * change of the flag is noticed. twill_io_fd makes the next read look.
 */
static bool reads_directly(twill_io *io, twill_time deadline)
{
    const uint8_t unchecked = load_relaxed(&io->reads_before_flag_check);
    if (unchecked > 0 && deadline != TWILL_NOWAIT) {
        store_relaxed(&io->reads_before_flag_check, (uint8_t)(unchecked - 1));
        return load_relaxed(&io->was_direct);
    }
    const bool is_direct = status_flags(io) & O_DIRECT;
    store_relaxed(&io->was_direct, is_direct);
    store_relaxed(&io->reads_before_flag_check, READS_FOR_EACH_FLAG_CHECK - 1);
    return is_direct;
}

/* On Linux 5.9 and 5.10, RWF_NOWAIT may give 0 before the end: see BUGS in readv(2). */
static bool kernel_misreports_ends(void)
{
    enum { UNKNOWN, SOUND, FAULTY };
    static ATOMIC(int) kernel;
    if (load_relaxed(&kernel) == UNKNOWN) {
        struct utsname names;
        const bool is_faulty = SYSTEM(uname(&names)) < 0 || !strncmp(names.release, "5.9.", 4) ||
                               !strncmp(names.release, "5.10.", 5);
        store_relaxed(&kernel, is_faulty ? FAULTY : SOUND);
    }
    return load_relaxed(&kernel) == FAULTY;
}

ssize_t file_read_cached(twill_io *io, const struct operation *read, twill_time deadline)
{
    if (fiber_is_thread(wait_self()) || reads_directly(io, deadline) ||
        load_relaxed(&io->lacks_nowait))
        return -EAGAIN;
    const ssize_t result =
        SYSTEM(preadv2(io->fd, read->vector, (int)read->length, read->offset, RWF_NOWAIT));
    if (result == -EOPNOTSUPP || result == -ENOSYS) {
        store_relaxed(&io->lacks_nowait, true);
        return -EAGAIN;
    }
    return result == 0 && kernel_misreports_ends() ? -EAGAIN : file_result(result);
}

/* Reads up to n cached bytes, all into one small buffer, and keeps only their count. */
static ssize_t read_and_drop(twill_io *io, off_t at, size_t n, twill_time deadline)
{
    char scratch[4096];
    struct iovec vector[64];
    struct operation read = {OP_READV, .vector = vector, .offset = at};
    for (; n > 0 && read.length < ARRAY_LENGTH(vector); n -= vector[read.length++].iov_len)
        vector[read.length] = (struct iovec){scratch, MIN(n, sizeof scratch)};
    return file_read_cached(io, &read, deadline);
}

ssize_t file_count_cached(twill_io *io, off_t at, size_t n, twill_time deadline)
{
    if (fiber_is_thread(wait_self()))
        return -EAGAIN;
    n = MIN(n, LONGEST_CACHED_SEND);
    if (warm_files_has(io, at, n))
        return (ssize_t)n;
    /* Pages that the disk is still filling count as cached, so the last is also read. */
    const bool has_all =
        file_cache_has(io->fd, at, n) &&
        (read_and_drop(io, at + (off_t)n - 1, 1, deadline) >= 0 || load_relaxed(&io->lacks_nowait));
    const ssize_t cached = has_all ? (ssize_t)n : read_and_drop(io, at, n, deadline);
    if (cached == (ssize_t)n)
        warm_files_add(io, at, n);
    return cached;
}

/* Few file systems can, and it may write only a part, so it is asked where nothing else will do. */
static ssize_t write_without_waiting(const twill_io *io, const struct operation *write)
{
    if (status_flags(io) & (O_DIRECT | O_DSYNC))
        return -ETIMEDOUT;
    const ssize_t result =
        SYSTEM(pwritev2(io->fd, write->vector, (int)write->length, write->offset, RWF_NOWAIT));
    const bool is_refused =
        result == -EAGAIN || result == -EOPNOTSUPP || result == -EINVAL || result == -ENOSYS;
    return is_refused ? -ETIMEDOUT : file_result(result);
}

/* With O_APPEND, Linux ignores a write's offset, so a part that was done could not be repeated. */
static bool suits_aio(const twill_io *io, const struct operation *operation)
{
    if (operation->kind == OP_SENDFILE || operation->offset == AT_FILE_POSITION ||
        operation->length != 1)
        return false;
    /* A read has been through file_read_cached. */
    if (operation->kind == OP_READV)
        return load_relaxed(&io->was_direct);
    return (status_flags(io) & (O_DIRECT | O_APPEND)) == O_DIRECT;
}

static void call_on_helper(struct job *job)
{
    struct file_job *const file_job = container_of(job, struct file_job, job);
    file_job->result =
        io_is_aborted(file_job->io) ? -EBADF : operation_call(file_job->io, file_job->operation);
    if (file_job->result < LONGEST_FILE_CALL)
        io_call_detach(file_job->ends);
}

void file_note_sync(twill_io *io)
{
    store_relaxed(&io->writes_for_sync_lane, WRITES_BETWEEN_SYNCS);
}

/*
 * A log is written and synced by turns. In one lane, each call finds the last one's helper still
 * awake; in two, each has to wake its own. A race for the count only sends one more write there.
 */
static enum job_lane lane_for(twill_io *io, const struct operation *operation)
{
    const uint8_t left = load_relaxed(&io->writes_for_sync_lane);
    if (operation->kind != OP_WRITEV || left == 0)
        return LANE_FILE;
    store_relaxed(&io->writes_for_sync_lane, (uint8_t)(left - 1));
    return helpers_have_room(LANE_SYNC) ? LANE_SYNC : LANE_FILE;
}

static ssize_t perform_on_helper(twill_io *io, const struct operation *operation,
                                 struct io_call *ends, twill_time deadline)
{
    struct file_job file_job = {.job = {.run = call_on_helper,
                                        .lane = lane_for(io, operation),
                                        .wait_kind = WAIT_FILE,
                                        .wait_object = io},
                                .io = io,
                                .operation = operation,
                                .ends = ends};
    const int error = helpers_run(&file_job.job, WAIT_UNTIL_SIGNALLED, deadline);
    /* To our callers, -EAGAIN means that a descriptor is not ready. */
    if (error)
        return error == -EAGAIN ? -ENOMEM : error;
    return file_job.result;
}

ssize_t file_call(twill_io *io, const struct operation *operation, struct io_call *ends,
                  twill_time deadline)
{
    const struct twill_fiber *const self = wait_self();
    if (fiber_is_thread(self))
        return operation_call(io, operation);
    if (deadline == TWILL_NOWAIT)
        return operation->kind == OP_WRITEV ? write_without_waiting(io, operation) : -ETIMEDOUT;
    if (suits_aio(io, operation)) {
        const ssize_t result =
            aio_perform(&io_poller_use(self->scheduler)->aio, io->fd, operation, io);
        if (result != -EAGAIN)
            return file_result(result);
    }
    return perform_on_helper(io, operation, ends, deadline);
}
