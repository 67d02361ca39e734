/*
 * Starting a child. posix_spawn runs on a helper: it returns only once the program is loaded, and a
 * helper has the program's CPUs and signal mask, whatever has been done to the caller's worker.
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/options.h"
#include "blocking/helpers.h"
#include "io/environment.h"
#include "io/handle.h"
#include "io/process/process.h"
#include "os/system.h"

struct start {
    struct job job;
    const char *const *argv;
    const twill_process_options *options;
    int childs_ends[STREAMS]; /* or -1; above the streams, so that no dup2 overwrites another's */
    twill_io *own_ends[STREAMS];
    struct twill_process *process;
    int error;
};

static int copy_above_streams(int fd)
{
    return (int)SYSTEM(fcntl(fd, F_DUPFD_CLOEXEC, STREAMS));
}

static int set_blocking(int fd, bool blocks)
{
    const int flags = (int)SYSTEM(fcntl(fd, F_GETFL));
    if (flags < 0 || blocks == !(flags & O_NONBLOCK))
        return MIN(flags, 0);
    return (int)SYSTEM(fcntl(fd, F_SETFL, flags ^ O_NONBLOCK));
}

/* These two return the child's descriptor, or an error. */
static int lend_handle(twill_io *io)
{
    if (io->kind == IO_CUSTOM)
        return -ENOTSUP;
    if (!io_hold(io))
        return -EBADF;
    const int fd = twill_io_fd(io);
    const int error = fd < 0 ? fd : set_blocking(fd, true);
    const int copy = error ? error : copy_above_streams(fd);
    io_release(io);
    return copy;
}

static int make_pipe(twill_io **own_end, bool child_reads)
{
    int ends[2];
    int error = (int)SYSTEM(pipe2(ends, O_CLOEXEC));
    if (error)
        return error;
    const int own = ends[child_reads];
    if ((error = set_blocking(own, false)) || (error = io_adopt_own(own_end, own, NULL)))
        (void)SYSTEM_ONCE(close(own));
    const int copy = error ? error : copy_above_streams(ends[!child_reads]);
    (void)SYSTEM_ONCE(close(ends[!child_reads]));
    return copy;
}

/* The posix_spawn calls return a positive errno, and so do these three. */
static int add_actions(posix_spawn_file_actions_t *actions, const struct start *start,
                       int directory)
{
    int error = directory >= 0 ? posix_spawn_file_actions_addfchdir_np(actions, directory) : 0;
    for (int stream = 0; stream < STREAMS && !error; stream++) {
        if (start->childs_ends[stream] >= 0)
            error = posix_spawn_file_actions_adddup2(actions, start->childs_ends[stream], stream);
    }
    if (!error && start->options->errors_to_output)
        error = posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO);
    return error ? error : posix_spawn_file_actions_addclosefrom_np(actions, STREAMS);
}

static int set_attributes(posix_spawnattr_t *attributes, const twill_process_options *options)
{
    const int error =
        options->signal_mask ? posix_spawnattr_setsigmask(attributes, options->signal_mask) : 0;
    const int flags = (options->signal_mask ? POSIX_SPAWN_SETSIGMASK : 0) |
                      (options->own_group ? POSIX_SPAWN_SETPGROUP : 0);
    return error ? error : posix_spawnattr_setflags(attributes, (short)flags);
}

static int spawn_in(struct start *start, int directory)
{
    const twill_process_options *const options = start->options;
    char *const *const argv = (char *const *)(uintptr_t)start->argv;
    char *const *const environment =
        options->environment ? (char *const *)(uintptr_t)options->environment : environ;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    pid_t pid = 0;
    /* In glibc these two only fill in zeros. */
    (void)posix_spawn_file_actions_init(&actions);
    (void)posix_spawnattr_init(&attributes);
    int error = add_actions(&actions, start, directory);
    if (!error && !(error = set_attributes(&attributes, options)) &&
        !(error = posix_spawnp(&pid, argv[0], &actions, &attributes, argv, environment)))
        process_init(start->process, pid, options->own_group != 0);
    (void)posix_spawnattr_destroy(&attributes);
    (void)posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* The directory is opened first, or its absence could not be told from the program's. */
static void spawn_now(struct job *job)
{
    struct start *const start = container_of(job, struct start, job);
    const char *const path = start->options->directory;
    const int directory = path ? (int)SYSTEM(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) : -1;
    if (path && directory < 0) {
        start->error = directory == -ENOENT ? -ENOTDIR : directory;
        return;
    }
    const int saved = errno;
    own_call_begin();
    start->error = -spawn_in(start, directory);
    own_call_end();
    errno = saved;
    if (path)
        (void)SYSTEM_ONCE(close(directory));
}

static int prepare_and_spawn(struct start *start, twill_io **const pipes[STREAMS],
                             twill_time deadline)
{
    const twill_process_options *const options = start->options;
    twill_io *const handles[STREAMS] = {options->input, options->output, options->errors};
    for (int stream = 0; stream < STREAMS; stream++) {
        const bool is_merged = stream == STDERR_FILENO && options->errors_to_output;
        if ((handles[stream] != NULL) + (pipes[stream] != NULL) + is_merged > 1)
            return -EINVAL;
        if (!handles[stream] && !pipes[stream])
            continue;
        const int fd = handles[stream]
                           ? lend_handle(handles[stream])
                           : make_pipe(&start->own_ends[stream], stream == STDIN_FILENO);
        if (fd < 0)
            return fd;
        start->childs_ends[stream] = fd;
    }
    const int error = helpers_run(&start->job, WAIT_UNTIL_SIGNALLED, deadline);
    return error ? error : start->error;
}

int twill_process_start(twill_process **out, const char *const argv[],
                        const twill_process_options *options, twill_time deadline)
{
    twill_process_options chosen;
    if (!out || !argv || !argv[0] ||
        !options_read(&chosen, sizeof chosen, sizeof chosen, options) || chosen.input_data ||
        chosen.input_size || chosen.output_limit)
        return -EINVAL;
    int error = io_enter_kernel(deadline);
    if (error)
        return error;
    struct start start = {.job = {.run = spawn_now,
                                  .lane = LANE_SYNC,
                                  .wait_kind = WAIT_BLOCKING,
                                  .wait_object = (const void *)posix_spawnp},
                          .argv = argv,
                          .options = &chosen,
                          .childs_ends = {-1, -1, -1},
                          .process = memory_alloc(sizeof *start.process)};
    twill_io **const pipes[STREAMS] = {chosen.input_pipe, chosen.output_pipe, chosen.errors_pipe};
    error = start.process ? prepare_and_spawn(&start, pipes, deadline) : -ENOMEM;
    for (int stream = 0; stream < STREAMS; stream++) {
        if (start.childs_ends[stream] >= 0)
            (void)SYSTEM_ONCE(close(start.childs_ends[stream]));
        if (error)
            (void)twill_close(start.own_ends[stream]);
        else if (pipes[stream])
            *pipes[stream] = start.own_ends[stream];
    }
    if (error)
        free(start.process);
    else
        *out = start.process;
    return error;
}
