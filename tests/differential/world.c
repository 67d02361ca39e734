#include "world.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "buffers.h"
#include "folder.h"
#include "link.h"
#include "support/test.h"

static struct rlimit usual_size_limit;

static enum handle_kind kind_of(int fd)
{
    struct stat status;
    CHECK_OK(fstat(fd, &status));
    if (fcntl(fd, F_GETFL) & O_PATH)
        return HANDLE_FILE;
    if (S_ISCHR(status.st_mode))
        return HANDLE_DEVICE;
    if (S_ISFIFO(status.st_mode))
        return HANDLE_PIPE;
    if (!S_ISSOCK(status.st_mode))
        return HANDLE_FILE;
    int type = 0;
    CHECK_OK(getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}));
    return type == SOCK_STREAM ? HANDLE_STREAM_SOCKET : HANDLE_MESSAGE_SOCKET;
}

static int adopt(const struct world *world, struct handle *handle, int fd)
{
    handle->fd = fd;
    const int error = (int)world->way->call(&(struct request){CALL_ADOPT, .handle = handle});
    if (error)
        CHECK_OK(close(fd));
    return error;
}

void world_begin(struct world *world, const struct plan *plan, const struct way *way)
{
    *world = (struct world){way, plan->setting->link, .link_is_whole = true};
    CHECK_OK(getrlimit(RLIMIT_FSIZE, &usual_size_limit));
    folder_fill();
    if (world->link == LINK_NONE)
        return;
    int fds[LINK_ENDS];
    link_make(world->link, fds);
    for (size_t end = 0; end < LINK_ENDS; end++) {
        world->slots[end] = (struct handle){kind_of(fds[end]), .is_tcp = world->link == LINK_TCP};
        CHECK_OK(fcntl(fds[end], F_SETFL, plan->link_blocks ? 0 : O_NONBLOCK));
        CHECK_OK(adopt(world, &world->slots[end], fds[end]));
    }
}

uint64_t world_drain(struct world *world, unsigned slot, uint64_t digest)
{
    struct iovec all = {buffers_sink(), LONGEST_PIECE};
    struct request request = {CALL_READ, &world->slots[slot], .deadline = TWILL_NOWAIT,
                              .message = {.msg_iov = &all, .msg_iovlen = 1}};
    ssize_t count;
    while ((count = world->way->call(&request)) > 0)
        digest = digest_bytes(digest, all.iov_base, (size_t)count);
    return digest_bytes(digest, &count, sizeof count);
}

/* A file with no name can be reached only through its descriptor. */
static uint64_t digest_nameless(const struct handle *handle, uint64_t digest)
{
    struct stat status;
    CHECK_OK(fstat(handle->fd, &status));
    if (status.st_nlink > 0 || fcntl(handle->fd, F_SETFL, 0) != 0)
        return digest;
    const ssize_t count = pread(handle->fd, buffers_sink(), LONGEST_PIECE, 0);
    return count < 0 ? digest : digest_bytes(digest, buffers_sink(), (size_t)count);
}

uint64_t world_end(struct world *world)
{
    CHECK_OK(setrlimit(RLIMIT_FSIZE, &usual_size_limit));
    uint64_t digest = 0;
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        if (handle_is_stream(&world->slots[slot]))
            digest = world_drain(world, slot, digest);
        else if (world->slots[slot].kind == HANDLE_FILE)
            digest = digest_nameless(&world->slots[slot], digest);
    }
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        if (world->slots[slot].kind != HANDLE_NONE)
            CHECK_OK(world_close(world, slot));
    }
    digest ^= folder_digest();
    folder_empty();
    return digest;
}

/*
 * The kernel checks an O_DIRECT call's lengths one extent at a time, so how far a call with a
 * ragged one gets depends on where the file's blocks happen to lie. A size limit can make one
 * ragged too.
 */
static bool depends_on_layout(const struct handle *handle, const struct step *step)
{
    enum { SECTOR = 512 };
    if (handle->kind != HANDLE_FILE || !(fcntl(handle->fd, F_GETFL) & O_DIRECT) ||
        step_length(step) <= SECTOR || (!step_has(step, WRITES) && step->pieces == 1))
        return false;
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_FSIZE, &limit));
    bool is_ragged =
        step_has(step, WRITES) && limit.rlim_cur != RLIM_INFINITY && limit.rlim_cur % BLOCK != 0;
    for (unsigned i = 0; i < step->pieces; i++)
        is_ragged |= step->lengths[i] % BLOCK != 0;
    return is_ragged;
}

bool world_allows(const struct world *world, const struct step *step)
{
    const struct handle *const handle = &world->slots[step->slot];
    const struct handle *const other = &world->slots[step->other];
    if ((!step_has(step, MAKES_HANDLE | HAS_NO_HANDLE) && handle->kind == HANDLE_NONE) ||
        (step_has(step, HAS_OTHER) && other->kind == HANDLE_NONE))
        return false;
    /* O_CREAT must not make a device that this machine lacks. */
    if (step_has(step, HAS_PATH) && step->path[0] == '/' && access(step->path, F_OK) != 0)
        return false;
    if (step_has(step, READS | WRITES) && depends_on_layout(handle, step))
        return false;
    if (step->call == CALL_RELAY || step->call == CALL_FLOOD)
        return world->link_is_whole;
    if (step->call == CALL_TRANSFER && other->kind != HANDLE_FILE)
        return false;
    /* That would put a pipe in packet mode, in which a short read drops bytes. */
    if (step->call == CALL_TOGGLE_FLAG && step->flags == O_DIRECT && handle->kind == HANDLE_PIPE)
        return false;
    return link_allows(world->link, world->slots, step);
}

static int make_handle(struct world *world, const struct step *step, struct handle *made,
                       twill_time deadline)
{
    if (step->call == CALL_ADOPT_DUP) {
        const struct handle *const other = &world->slots[step->other];
        made->private_flags = other->private_flags;
        return adopt(world, made, fcntl(other->fd, F_DUPFD_CLOEXEC, 0));
    }
    const struct path path = folder_path(step->path);
    if (step->call == CALL_ADOPT) {
        const int fd = open_without_waiting(path.text, step->flags);
        return fd < 0 ? fd : adopt(world, made, fd);
    }
    const int error = (int)world->way->call(&(struct request){
        CALL_OPEN, made, .path = path.text, .flags = step->flags, .deadline = deadline});
    if (error)
        return error;
    CHECK_EQ(fcntl(made->fd, F_GETFD), FD_CLOEXEC);
    made->private_flags = kind_of(made->fd) == HANDLE_FILE ? 0 : O_NONBLOCK;
    return 0;
}

int world_open(struct world *world, const struct step *step, twill_time deadline)
{
    struct handle made = {.kind = HANDLE_NONE};
    const int error = make_handle(world, step, &made, deadline);
    if (error)
        return error;
    made.kind = kind_of(made.fd);
    if (world->slots[step->slot].kind != HANDLE_NONE)
        CHECK_OK(world_close(world, step->slot));
    world->slots[step->slot] = made;
    return 0;
}

int world_close(struct world *world, unsigned slot)
{
    struct handle *const handle = &world->slots[slot];
    const int error = (int)world->way->call(&(struct request){CALL_CLOSE, .handle = handle});
    handle->kind = HANDLE_NONE;
    return error;
}

/* Dirty pages would stay, so they are written out first. */
static void drop_cache(int fd, off_t offset, off_t length)
{
    (void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
    (void)posix_fadvise(fd, offset, length, POSIX_FADV_DONTNEED);
}

ssize_t world_act(struct world *world, const struct step *step)
{
    const int fd = world->slots[step->slot].fd;
    const size_t length = step->lengths[0];
    switch (step->call) {
    case CALL_LSEEK:
        return result_of(lseek(fd, step->offset, step->flags));
    case CALL_FTRUNCATE:
        return result_of(ftruncate(fd, step->offset));
    case CALL_FALLOCATE:
        return result_of(fallocate(fd, step->flags, step->offset, (off_t)length));
    case CALL_DROP_CACHE:
        drop_cache(fd, step->offset, (off_t)length);
        return 0;
    case CALL_TOGGLE_FLAG:
        return result_of(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) ^ step->flags));
    case CALL_RESET_ON_CLOSE:
        return result_of(
            setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    case CALL_LIMIT_SIZE:
        return result_of(
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){length, usual_size_limit.rlim_max}));
    case CALL_LEAVE_SPACE:
        folder_leave_space(length);
        return 0;
    default:
        FAIL("call %d does not go beside the way", step->call);
    }
}

static struct slot_state observe_slot(const struct handle *handle)
{
    struct slot_state state = {.flags = fcntl(handle->fd, F_GETFL) & ~handle->private_flags};
    if (handle_is_stream(handle)) {
        struct pollfd events = {.fd = handle->fd, .events = POLLIN | POLLRDHUP};
        while (poll(&events, 1, 0) < 0)
            CHECK_EQ(errno, EINTR);
        state.events = events.revents;
        return state;
    }
    struct stat status;
    CHECK_OK(fstat(handle->fd, &status));
    state.size = S_ISREG(status.st_mode) ? status.st_size : 0;
    state.position = lseek(handle->fd, 0, SEEK_CUR);
    return state;
}

struct world_state world_observe(const struct world *world)
{
    struct world_state state = {.free_blocks = folder_free_blocks()};
    for (size_t slot = 0; slot < SLOTS; slot++) {
        if (world->slots[slot].kind != HANDLE_NONE)
            state.slots[slot] = observe_slot(&world->slots[slot]);
    }
    return state;
}
