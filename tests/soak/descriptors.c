/* Sockets, pipes, files and blocking calls: no byte, client or job is lost, or comes twice. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "activity.h"

enum { BYTES_PER_STEP = 256, LONGEST_MOVE = 16 * BYTES_PER_STEP };

struct wiring {
    twill_io *ends[MAX_ACTORS];
    size_t moved[MAX_ACTORS];
    twill_io *shared;
    char address[TWILL_ADDRESS_SIZE];
    atomic_int balance;
};

static twill_io *adopt(int fd)
{
    twill_io *io;
    CHECK_OK(twill_io_adopt(&io, fd));
    return io;
}

static void listen_locally(struct wiring *wiring, const char *address)
{
    CHECK_OK(twill_listen(&wiring->shared, address));
    CHECK_OK(twill_io_local_address(wiring->shared, wiring->address, sizeof wiring->address));
}

/* Small buffers, so that writers have to wait too. */
static void connect_pairs(void *state, unsigned actors, struct test_rng *rng)
{
    struct wiring *wiring = state;
    listen_locally(wiring, "127.0.0.1:0");
    for (twill_io **pair = wiring->ends; pair < wiring->ends + actors; pair += 2) {
        const unsigned kind = test_rng_below(rng, 3);
        int fds[2];
        if (kind == 0) {
            CHECK_OK(twill_connect(&pair[0], wiring->address, TWILL_FOREVER));
            CHECK_OK(twill_accept(wiring->shared, &pair[1], TWILL_FOREVER));
            continue;
        }
        CHECK_OK(kind == 1 ? pipe(fds) : socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
        CHECK_GE(kind == 1 ? fcntl(fds[1], F_SETPIPE_SZ, 4096)
                           : setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)),
                 0);
        pair[0] = adopt(fds[1]);
        pair[1] = adopt(fds[0]);
    }
}

static void close_all(void *state, unsigned actors)
{
    struct wiring *wiring = state;
    CHECK_EQ(wiring->balance, 0);
    for (unsigned i = 0; i < actors; i++)
        CHECK_OK(twill_close(wiring->ends[i]));
    CHECK_OK(twill_close(wiring->shared));
}

static unsigned char byte_at(size_t place)
{
    return (unsigned char)(place % 251);
}

static ssize_t move_bytes(struct actor *actor, twill_io *io, unsigned char *bytes, size_t size)
{
    const size_t split = actor_below(actor, (uint32_t)size + 1);
    const struct iovec parts[] = {{bytes, split}, {bytes + split, size - split}};
    const unsigned way = actor_below(actor, 6);
    twill_time deadline = actor_deadline(actor);
    if (way == 0) {
        twill_case ready = {.io = io, .op = actor_gives(actor) ? TWILL_WRITABLE : TWILL_READABLE};
        const int error = twill_select(&ready, 1, deadline);
        if (error)
            return error;
        deadline = actor->deadline = TWILL_NOWAIT;
    }
    if (actor_gives(actor))
        return way == 1 ? twill_writev(io, parts, 2, deadline)
                        : twill_write(io, bytes, size, deadline);
    return way == 1 ? twill_readv(io, parts, 2, deadline) : twill_read(io, bytes, size, deadline);
}

static void stream_bytes(struct actor *actor, void *state)
{
    struct wiring *wiring = state;
    size_t *moved = &wiring->moved[actor->index];
    const size_t wanted = 1 + actor_below(actor, actor_one_in(actor, 8) ? LONGEST_MOVE : 300);
    const size_t size = MIN(wanted, ACTOR_STEPS * BYTES_PER_STEP - *moved);
    unsigned char bytes[LONGEST_MOVE];
    for (size_t i = 0; i < size; i++)
        bytes[i] = actor_gives(actor) ? byte_at(*moved + i) : UINT8_MAX;
    actor_dawdle(actor);
    const ssize_t count = move_bytes(actor, wiring->ends[actor->index], bytes, size);
    /* A write reports what cut its predecessor short, whichever fiber made that one. */
    const bool is_belated = actor_gives(actor) && actor->weather == CREW_STORM &&
                            (count == -ECANCELED || count == -EINTR);
    if (is_belated || actor_gave_up(actor, count))
        return;
    CHECK_GE(count, 1);
    for (size_t i = 0; i < (size_t)count; i++)
        CHECK_EQ(bytes[i], byte_at(*moved + i));
    *moved += (size_t)count;
    tally(&wiring->balance, actor_gives(actor) ? (int)count : -(int)count);
    actor->progress = *moved / BYTES_PER_STEP;
}

/* Over a Unix socket, since a long run of TCP connections would use up the machine's ports. */
static void open_for_clients(void *state, unsigned actors, struct test_rng *rng)
{
    char address[64];
    (void)actors;
    snprintf(address, sizeof address, "unix:@twill-soak-%d-%u", getpid(),
             (unsigned)test_rng_next(rng));
    listen_locally(state, address);
}

static void call_or_answer(struct actor *actor, void *state)
{
    struct wiring *wiring = state;
    twill_io *io;
    char byte = 0;
    if (!actor_gives(actor) &&
        actor_gave_up(actor, twill_accept(wiring->shared, &io, actor_deadline(actor))))
        return;
    twill_shield();
    if (actor_gives(actor)) {
        CHECK_OK(twill_connect(&io, wiring->address, TWILL_FOREVER));
        CHECK_EQ(twill_read(io, &byte, 1, TWILL_FOREVER), 1);
        CHECK_EQ(twill_read(io, &byte, 1, TWILL_FOREVER), 0);
    } else {
        CHECK_EQ(twill_write(io, &byte, 1, TWILL_FOREVER), 1);
    }
    twill_unshield();
    CHECK_OK(twill_close(io));
    tally(&wiring->balance, actor_gives(actor) ? 1 : -1);
    actor->progress += 6;
}

static int read_until_aborted(void *io)
{
    twill_shield();
    return (int)twill_read(io, &(char){0}, 1, TWILL_FOREVER);
}

/* The numbers are reused at once by other actors, who must hear nothing of this. */
static void abort_reader(struct actor *actor, void *state)
{
    int fds[2];
    (void)state;
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    twill_io *io = adopt(fds[0]);
    twill_fiber *reader = actor_spawn_anywhere(actor, read_until_aborted, io);
    (void)twill_sleep(actor_below(actor, 30 * TWILL_US));
    twill_io_abort(io);
    CHECK_EQ(actor_join(actor, reader), -EBADF);
    CHECK_OK(twill_close(io));
    CHECK_OK(close(fds[1]));
    actor->progress += 6;
}

static void open_file(void *state, unsigned actors, struct test_rng *rng)
{
    (void)actors, (void)rng;
    ((struct wiring *)state)->shared = adopt(memfd_create("soak", MFD_CLOEXEC));
}

/* A write that reports failure must not have happened, so the record holds the last success. */
static void update_record(struct actor *actor, void *state)
{
    struct wiring *wiring = state;
    size_t *stored = &wiring->moved[actor->index];
    size_t record = actor_below(actor, UINT32_MAX) | 1;
    const off_t at = (off_t)(actor->index * sizeof record);
    const bool writes = *stored == 0 || actor_one_in(actor, 2);
    const twill_time deadline = actor_deadline(actor);
    const ssize_t count = writes
                              ? twill_pwrite(wiring->shared, &record, sizeof record, at, deadline)
                              : twill_pread(wiring->shared, &record, sizeof record, at, deadline);
    if (actor_gave_up(actor, count))
        return;
    CHECK_EQ(count, sizeof record);
    if (writes)
        *stored = record;
    CHECK_EQ(record, *stored);
    actor->progress += 4;
}

static int count_on_helper(void *count)
{
    CHECK_EQ(errno, EDOM);
    errno = ERANGE;
    return (int)++*(size_t *)count;
}

static void call_blocking(struct actor *actor, void *state)
{
    size_t *count = &((struct wiring *)state)->moved[actor->index];
    const size_t before = *count;
    errno = EDOM;
    CHECK_EQ(twill_blocking(count_on_helper, count), before + 1);
    CHECK_EQ(errno, ERANGE);
    actor->progress += 4;
}

#define SIZE sizeof(struct wiring)
const struct activity bytes_activity = {"bytes",       SIZE,         false,
                                        connect_pairs, stream_bytes, close_all};
const struct activity accept_activity = {"accept",         SIZE,           false,
                                         open_for_clients, call_or_answer, close_all};
const struct activity abort_activity = {"abort", SIZE, false, NULL, abort_reader, close_all};
const struct activity file_activity = {"file", SIZE, false, open_file, update_record, close_all};
const struct activity blocking_activity = {"blocking", SIZE, false, NULL, call_blocking, close_all};
