/* Opening and syncing files. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "blocking/helpers.h"
#include "io/environment.h"
#include "io/file_call.h"
#include "os/system.h"

struct opening {
    struct job job;
    int flags;
    mode_t mode;
    int error;
    twill_io *io;
    char path[];
};

/* A file keeps O_NONBLOCK only if the caller asked for it, since a few files heed it. */
static int adopt_opened(twill_io **out, int fd, int asked_flags)
{
    twill_io *io;
    int error = io_adopt_own(&io, fd);
    if (error) {
        (void)SYSTEM_ONCE(close(fd));
        return error;
    }
    if (io->kind == IO_FILE && !(asked_flags & (O_NONBLOCK | O_PATH)))
        error = (int)SYSTEM(fcntl(fd, F_SETFL, asked_flags & ~O_ASYNC));
    if (error)
        (void)twill_close(io);
    else
        *out = io;
    return error;
}

static void open_now(struct job *job)
{
    struct opening *const opening = container_of(job, struct opening, job);
    /* O_NONBLOCK, or a FIFO or a serial line would keep the helper until its other end came. */
    const int flags = opening->flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    const int fd = (int)SYSTEM(open(opening->path, flags, opening->mode));
    opening->error = fd < 0 ? (int)file_result(fd) : adopt_opened(&opening->io, fd, opening->flags);
}

static void discard(struct job *job)
{
    struct opening *const opening = container_of(job, struct opening, job);
    (void)twill_close(opening->io);
    free(opening);
}

static int try_open(twill_io **out, const char *path, int flags, mode_t mode, twill_time deadline)
{
    int error = 0;
    const size_t path_size = strlen(path) + 1;
    struct opening *const opening = memory_alloc(sizeof *opening + path_size);
    if (!opening)
        return -ENOMEM;
    /* A call that reports failure must not go on to change a file. */
    const bool may_abandon = !(flags & (O_CREAT | O_TRUNC));
    *opening = (struct opening){
        .job = {.run = open_now, .discard = may_abandon ? discard : NULL, .wait_kind = WAIT_FILE},
        .flags = flags,
        .mode = mode};
    memcpy(opening->path, path, path_size);
    const struct twill_fiber *const self = wait_self();
    if (fiber_is_thread(self) &&
        (deadline == TWILL_NOWAIT || MIN(deadline, stretch_deadline(self)) == TWILL_FOREVER))
        open_now(&opening->job);
    else if ((error = helpers_run(&opening->job, WAIT_UNTIL_SIGNALLED, deadline)) && may_abandon)
        return error; /* NOLINT(clang-analyzer-unix.Malloc): discarded */
    if (!error && !(error = opening->error))
        *out = opening->io;
    free(opening);
    return error;
}

int twill_open(twill_io **out, const char *path, int flags, mode_t mode, twill_time deadline)
{
    if (!out || !path)
        return -EINVAL;
    const struct io_environment *const environment = io_environment();
    if (environment->open)
        return environment->open(out, path, flags, mode, deadline);
    int error = wait_enter(deadline);
    /* -EAGAIN is another process's lease, which the first try has begun to break, or no helper. */
    for (unsigned sleeps = 0; !error; error = io_back_off(NULL, &sleeps, deadline)) {
        if ((error = try_open(out, path, flags, mode, deadline)) != -EAGAIN || (flags & O_NONBLOCK))
            break;
    }
    return error;
}

int twill_fsync(twill_io *io, twill_time deadline)
{
    if (!io)
        return -EINVAL;
    struct io_call call = {.io = io};
    const struct operation sync = {.kind = OP_FSYNC};
    int error = io_call_enter(&call, deadline);
    if (!error)
        error = io->kind == IO_FILE ? (int)file_call(io, &sync, &call, deadline) : -EINVAL;
    io_call_end(&call);
    return error;
}
