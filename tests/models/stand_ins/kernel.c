/*
 * Stands in for one TCP socket, and for epoll sets that each have an eventfd as their bell.
 *
 * As in Linux, news only marks the socket in each set that has it. A poll takes the mark off and
 * reports the socket's state at that moment, so events merge, and one may be overtaken by a read.
 */
#include "kernel.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include <twill/time.h>

#include "../checker/checker.h"

enum { SYSCALL_EPOLL_PWAIT2 = 441 };
enum { MAX_SETS = 4, FIRST_SET = MODEL_SOCKET + 1, FIRST_BELL = FIRST_SET + MAX_SETS };

struct set {
    bool is_open;
    bool has_socket;
    bool is_marked;
    bool is_rung;
    struct epoll_event socket;
    struct epoll_event bell;
};

static struct kernel {
    size_t unread;
    size_t room;
    bool has_ended;
    bool is_closed;
    unsigned set_count;
    struct set sets[MAX_SETS];
} kernel;

void kernel_begin_execution(void)
{
    kernel = (struct kernel){0};
}

static void take_step(const char *what, uint64_t value, uintptr_t caller)
{
    if (checked_thread)
        threads_offer_switch();
    trace_step(what, NULL, value, caller);
}

static void mark_socket(void)
{
    for (struct set *set = kernel.sets; set < kernel.sets + kernel.set_count; set++) {
        if (set->has_socket) {
            set->is_marked = true;
            threads_wake_at(set, 1);
        }
    }
}

void peer_send(size_t bytes)
{
    take_step("peer sends", bytes, CALLER);
    kernel.unread += bytes;
    mark_socket();
}

void peer_shut_down(void)
{
    take_step("peer ends", 0, CALLER);
    kernel.has_ended = true;
    mark_socket();
}

void peer_make_room(size_t bytes)
{
    take_step("peer reads", bytes, CALLER);
    kernel.room += bytes;
    mark_socket();
}

size_t socket_unread(void)
{
    return kernel.unread;
}

/* A call on a descriptor that has been closed could reach the number's next owner. */
static void use_socket(int fd)
{
    EXPECT(fd == MODEL_SOCKET && !kernel.is_closed);
}

static struct set *open_set(int index)
{
    EXPECT(index >= 0 && index < MAX_SETS && kernel.sets[index].is_open);
    return &kernel.sets[index];
}

/* Moves as much of *available as is wanted. */
static long move(size_t *available, size_t wanted)
{
    const size_t count = wanted < *available ? wanted : *available;
    *available -= count;
    return count > 0 ? (long)count : -EAGAIN;
}

static int create_set(void)
{
    EXPECT(kernel.set_count < MAX_SETS);
    kernel.sets[kernel.set_count].is_open = true;
    return FIRST_SET + (int)kernel.set_count++;
}

static int add_to_set(struct set *set, int fd, const struct epoll_event *event)
{
    if (fd >= FIRST_BELL) {
        EXPECT(set == open_set(fd - FIRST_BELL) && event->events == EPOLLIN);
        set->bell = *event;
        return 0;
    }
    use_socket(fd);
    EXPECT(event->events & EPOLLET);
    if (set->has_socket)
        return -EEXIST;
    set->socket = *event;
    set->has_socket = set->is_marked = true;
    threads_wake_at(set, 1);
    return 0;
}

static uint32_t socket_state(void)
{
    return (kernel.unread > 0 ? EPOLLIN : 0U) | (kernel.has_ended ? EPOLLIN | EPOLLRDHUP : 0U) |
           (kernel.room > 0 ? EPOLLOUT : 0U);
}

static int take_events(struct set *set, struct epoll_event *events)
{
    int count = 0;
    const uint32_t state = socket_state() & set->socket.events;
    if (set->has_socket && set->is_marked && state != 0)
        events[count++] = (struct epoll_event){state, set->socket.data};
    set->is_marked = false;
    if (set->is_rung)
        events[count++] = set->bell;
    return count;
}

static int poll_set(struct set *set, struct epoll_event *events, int64_t ns, uintptr_t caller)
{
    int count;
    while ((count = take_events(set, events)) == 0 && ns != 0 && clock_wait_at(set, ns, caller)) {
    }
    return count;
}

static void close_descriptor(int fd)
{
    if (fd >= FIRST_BELL) {
        (void)open_set(fd - FIRST_BELL);
    } else if (fd >= FIRST_SET) {
        *open_set(fd - FIRST_SET) = (struct set){0};
    } else {
        use_socket(fd);
        kernel.is_closed = true;
        for (unsigned i = 0; i < kernel.set_count; i++)
            kernel.sets[i].has_socket = false;
    }
}

static long set_bell(struct set *set, bool is_rung)
{
    set->is_rung = is_rung;
    if (is_rung)
        threads_wake_at(set, 1);
    return sizeof(uint64_t);
}

static long carry_out(struct kernel_call call)
{
    const int fd = (int)call.arguments[0];
    void *const buffer = (void *)call.arguments[1];
    const size_t size = (size_t)call.arguments[2];
    const long last = call.arguments[3];
    switch (call.number) {
    case SYS_recvfrom:
        use_socket(fd);
        return kernel.unread == 0 && kernel.has_ended ? 0 : move(&kernel.unread, size);
    case SYS_sendto:
        use_socket(fd);
        return move(&kernel.room, size);
    case SYS_ppoll:
        use_socket(fd);
        return (socket_state() & size) != 0;
    case SYS_epoll_create1:
        return create_set();
    case SYS_eventfd2:
        return FIRST_BELL + (int)kernel.set_count - 1;
    case SYS_epoll_ctl:
        EXPECT((int)call.arguments[1] == EPOLL_CTL_ADD);
        return add_to_set(open_set(fd - FIRST_SET), (int)size, (const struct epoll_event *)last);
    case SYS_epoll_pwait:
        return poll_set(open_set(fd - FIRST_SET), buffer, (int)last * TWILL_MS, call.caller);
    case SYSCALL_EPOLL_PWAIT2: {
        const struct timespec *const limit = (const struct timespec *)last;
        return poll_set(open_set(fd - FIRST_SET), buffer,
                        limit->tv_sec * TWILL_SEC + limit->tv_nsec, call.caller);
    }
    case SYS_write:
    case SYS_read:
        return set_bell(open_set(fd - FIRST_BELL), call.number == SYS_write);
    case SYS_close:
        close_descriptor(fd);
        return 0;
    default:
        trace_fail("a system call that has no stand-in", call.caller, 0);
    }
}

long kernel_serve(struct kernel_call call)
{
    take_step("call", (uint64_t)call.number, call.caller);
    const long result = carry_out(call);
    trace_step("result", NULL, (uint64_t)result, call.caller);
    return result;
}

int model_close(int fd)
{
    return (int)kernel_serve((struct kernel_call){SYS_close, {fd}, CALLER});
}

/* Through the linker. Its callers look only at the count. */
int __wrap_poll(const struct pollfd *entry, nfds_t count, int ms)
{
    EXPECT(count == 1 && ms == 0);
    return (int)kernel_serve(
        (struct kernel_call){SYS_ppoll, {entry->fd, 0, entry->events}, CALLER});
}

/* Through the linker. No option is set, and callers start with zeros. */
int __wrap_getsockopt(int fd, int level, int name, const void *value, const socklen_t *size)
{
    (void)level, (void)name, (void)value, (void)size;
    use_socket(fd);
    return 0;
}
