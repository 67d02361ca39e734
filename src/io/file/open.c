/* Opening files. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/options.h"
#include "base/tuning.h"
#include "blocking/helpers.h"
#include "io/environment.h"
#include "io/file/beneath.h"
#include "io/file_call.h"
#include "io/warm_files.h"
#include "os/file_cache.h"
#include "os/system.h"

/* O_NONBLOCK, or a FIFO or a serial line would keep the thread until its other end came. */
#define OWN_FLAGS (O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

enum { SMALL_FILE = 256 * 1024 };

struct opening {
    struct job job;
    int flags;
    mode_t mode;
    int error;
    twill_io *io;
    struct stat status;
    const char *beneath; /* after the path, or NULL */
    char path[];
};

/* A file keeps O_NONBLOCK only if the caller asked for it, since a few files heed it. */
static int adopt_opened(twill_io **out, int fd, int asked_flags, struct stat *status)
{
    twill_io *io;
    int error = io_adopt_own(&io, fd, status);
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
    const int flags = opening->flags | OWN_FLAGS;
    const int fd = opening->beneath
                       ? open_beneath(opening->beneath, opening->path, flags, opening->mode)
                       : (int)SYSTEM(open(opening->path, flags, opening->mode));
    opening->error = fd < 0 ? (int)file_result(fd)
                            : adopt_opened(&opening->io, fd, opening->flags, &opening->status);
}

static void discard(struct job *job)
{
    struct opening *const opening = container_of(job, struct opening, job);
    (void)twill_close(opening->io);
    free(opening);
}

static int try_open(twill_io **out, const char *path, int flags, const twill_open_options *options,
                    twill_time deadline)
{
    int error = 0;
    const size_t path_size = strlen(path) + 1;
    const size_t folder_size = options->beneath ? strlen(options->beneath) + 1 : 0;
    struct opening *const opening = memory_alloc(sizeof *opening + path_size + folder_size);
    if (!opening)
        return -ENOMEM;
    /* A call that reports failure must not go on to change a file. */
    const bool may_abandon = !(flags & (O_CREAT | O_TRUNC));
    *opening = (struct opening){
        .job = {.run = open_now, .discard = may_abandon ? discard : NULL, .wait_kind = WAIT_FILE},
        .flags = flags,
        .mode = options->mode};
    memcpy(opening->path, path, path_size);
    if (options->beneath)
        opening->beneath = memcpy(opening->path + path_size, options->beneath, folder_size);
    const struct twill_fiber *const self = wait_self();
    if (fiber_is_thread(self) &&
        (deadline == TWILL_NOWAIT || MIN(deadline, stretch_deadline(self)) == TWILL_FOREVER))
        open_now(&opening->job);
    else if ((error = helpers_run(&opening->job, WAIT_UNTIL_SIGNALLED, deadline)) && may_abandon)
        return error; /* NOLINT(clang-analyzer-unix.Malloc): discarded */
    if (!error && !(error = opening->error))
        *out = opening->io;
    if (!error && options->status)
        *options->status = opening->status;
    free(opening);
    return error;
}

/* Gives -EAGAIN for whatever the kernel's cache of names cannot settle. */
static int open_cached(twill_io **out, const char *path, int flags,
                       const twill_open_options *options)
{
    if (!options->try_cache || (flags & (O_ACCMODE | O_CREAT | O_TRUNC | O_DIRECT)) != O_RDONLY)
        return -EAGAIN;
    const int fd = options->beneath
                       ? open_beneath_cached(options->beneath, path, flags | OWN_FLAGS)
                       : open_resolving(AT_FDCWD, path, flags | OWN_FLAGS, LOOKUP_IN_CACHE);
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR ? fd : -EAGAIN;
    struct stat *const status = options->status ? options->status : &(struct stat){0};
    const int error = adopt_opened(out, fd, flags, status);
    if (!error) {
        (*out)->closing = status->st_size <= SMALL_FILE ? CLOSE_HERE : CLOSE_HERE_UNLESS_DELETED;
        store_relaxed(&(*out)->reads_before_flag_check, READS_FOR_EACH_FLAG_CHECK - 1);
        if ((*out)->kind == IO_FILE)
            warm_files_identify(*out, status);
    }
    return error;
}

static int check_beneath(const char *folder, const char *path, int flags)
{
    if (flags & (O_CREAT | O_NOFOLLOW))
        return -EINVAL;
    return !*folder || !*path ? -ENOENT : *path == '/' ? -EXDEV : 0;
}

int twill_open_with(twill_io **out, const char *path, int flags, const twill_open_options *options,
                    twill_time deadline)
{
    twill_open_options complete;
    if (!out || !path || !options_read(&complete, sizeof complete, sizeof complete, options))
        return -EINVAL;
    int error = complete.beneath ? check_beneath(complete.beneath, path, flags) : 0;
    if (error)
        return error;
    const struct io_environment *const environment = io_environment();
    if (environment->open)
        return environment->open(out, path, flags, &complete, deadline);
    if ((error = wait_enter(deadline)) ||
        (error = open_cached(out, path, flags, &complete)) != -EAGAIN)
        return error;
    /* -EAGAIN is another process's lease, which the first try has begun to break, or no helper. */
    unsigned sleeps = 0;
    while ((error = try_open(out, path, flags, &complete, deadline)) == -EAGAIN &&
           !(flags & O_NONBLOCK) && (error = io_back_off(NULL, &sleeps, deadline)) == 0) {
    }
    return error;
}

int twill_open(twill_io **out, const char *path, int flags, mode_t mode, twill_time deadline)
{
    return twill_open_with(out, path, flags, TWILL_OPEN_OPTIONS(.mode = mode), deadline);
}
