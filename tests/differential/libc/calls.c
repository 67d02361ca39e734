#include "calls.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/uio.h>

void attach_descriptor(struct msghdr *message, int fd)
{
    message->msg_controllen = CMSG_SPACE(sizeof fd);
    struct cmsghdr *const header = CMSG_FIRSTHDR(message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
}

uint32_t take_control(struct msghdr *message)
{
    uint32_t digest = 0;
    for (struct cmsghdr *at = CMSG_FIRSTHDR(message); at; at = CMSG_NXTHDR(message, at)) {
        int value = 0;
        memcpy(&value, CMSG_DATA(at), sizeof value);
        if (at->cmsg_level == SOL_SOCKET && at->cmsg_type == SCM_RIGHTS)
            value = close(value);
        digest =
            digest * 31 + (uint32_t)(at->cmsg_type << 16 | value << 8) + (uint32_t)at->cmsg_len;
    }
    return digest;
}

static void build_messages(struct call *call)
{
    for (size_t i = 0; i < BATCH; i++) {
        unsigned char *const bytes = call->bytes + i * call->size;
        call->parts[i][0] = (struct iovec){bytes, call->cut};
        call->parts[i][1] = (struct iovec){bytes, 0};
        call->parts[i][2] = (struct iovec){bytes + call->cut, call->size - call->cut};
        call->messages[i].msg_hdr = (struct msghdr){.msg_iov = call->parts[i], .msg_iovlen = PARTS};
    }
    struct msghdr *const first = &call->messages[0].msg_hdr;
    if (call->has_control) {
        first->msg_control = call->control;
        first->msg_controllen = sizeof call->control;
    }
    if (call->action == ACTION_READ) {
        first->msg_name = &call->from.storage;
        first->msg_namelen = call->from.length = sizeof call->from.storage;
    } else if (call->has_control) {
        attach_descriptor(first, STDERR_FILENO);
    }
}

static ssize_t make_read(struct call *call)
{
    switch (call->form) {
    case FORM_PLAIN:
        return read(call->fd, call->bytes, call->size);
    case FORM_VECTOR:
        return readv(call->fd, call->parts[0], PARTS);
    case FORM_VECTOR_2:
        return preadv2(call->fd, call->parts[0], PARTS, -1, 0);
    case FORM_AT:
        return pread(call->fd, call->bytes, call->size, call->at);
    case FORM_VECTOR_AT:
        return preadv(call->fd, call->parts[0], PARTS, call->at);
    case FORM_SOCKET:
        return recv(call->fd, call->bytes, call->size, call->flags);
    case FORM_ADDRESS:
        return recvfrom(call->fd, call->bytes, call->size, call->flags,
                        (struct sockaddr *)&call->from.storage, &call->from.length);
    case FORM_MESSAGE:
        return recvmsg(call->fd, &call->messages[0].msg_hdr, call->flags);
    default:
        return recvmmsg(call->fd, call->messages, BATCH, call->flags, NULL);
    }
}

static ssize_t make_write(struct call *call)
{
    switch (call->form) {
    case FORM_PLAIN:
        return write(call->fd, call->bytes, call->size);
    case FORM_VECTOR:
        return writev(call->fd, call->parts[0], PARTS);
    case FORM_VECTOR_2:
        return pwritev2(call->fd, call->parts[0], PARTS, -1, 0);
    case FORM_AT:
        return pwrite(call->fd, call->bytes, call->size, call->at);
    case FORM_VECTOR_AT:
        return pwritev(call->fd, call->parts[0], PARTS, call->at);
    case FORM_SOCKET:
        return send(call->fd, call->bytes, call->size, call->flags);
    case FORM_ADDRESS:
        return sendto(call->fd, call->bytes, call->size, call->flags,
                      call->from.length ? (struct sockaddr *)&call->from.storage : NULL,
                      call->from.length);
    case FORM_MESSAGE:
        return sendmsg(call->fd, &call->messages[0].msg_hdr, call->flags);
    default:
        return sendmmsg(call->fd, call->messages, BATCH, call->flags);
    }
}

static int by_poll(struct call *call, int ms, const struct timespec *span, const sigset_t *mask)
{
    /* One that is ignored, and more entries for one descriptor than fit on the stack. */
    struct pollfd fds[] = {{call->fd, call->events, -1},
                           {-1, POLLIN, -1},
                           {call->fd, 0, -1},
                           {call->fd, POLLPRI, -1},
                           {call->fd, call->events, -1}};
    const nfds_t n = 1 + call->cut % COUNT_OF(fds);
    const int count = call->poller == BY_POLL ? poll(fds, n, ms) : ppoll(fds, n, span, mask);
    for (nfds_t i = 0; i < n; i++)
        call->found = (call->found * 31 + fds[i].revents) % 1000003;
    return count;
}

static int by_select(struct call *call, const struct timespec *span, const sigset_t *mask)
{
    static const short events[] = {POLLIN, POLLOUT, POLLPRI};
    fd_set sets[COUNT_OF(events)];
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        FD_ZERO(&sets[i]);
        if ((call->events | POLLPRI) & events[i])
            FD_SET(call->fd, &sets[i]);
    }
    struct timeval left = timeout_of(call->patience);
    const int count = call->poller == BY_SELECT
                          ? select(call->fd + 1, &sets[0], &sets[1], &sets[2], span ? &left : NULL)
                          : pselect(call->fd + 1, &sets[0], &sets[1], &sets[2], span, mask);
    for (size_t i = 0; i < COUNT_OF(events); i++)
        call->found |= FD_ISSET(call->fd, &sets[i]) ? events[i] : 0;
    if (call->poller == BY_SELECT && count == 0)
        CHECK(left.tv_sec == 0 && left.tv_usec == 0);
    return count;
}

static int by_epoll(struct call *call, int ms, const sigset_t *mask)
{
    const int set = must_have(epoll_create1(EPOLL_CLOEXEC));
    struct epoll_event event = {.events = (uint32_t)call->events |
                                          (call->poller == BY_EPOLL_EDGE ? EPOLLET : 0)};
    int count = epoll_ctl(set, EPOLL_CTL_ADD, call->fd, &event);
    if (count == 0)
        count = mask ? epoll_pwait(set, &event, 1, ms, mask) : epoll_wait(set, &event, 1, ms);
    call->found = count > 0 ? (int)event.events : 0;
    CHECK_OK(close(set));
    return count;
}

static ssize_t make_poll(struct call *call)
{
    const struct timeval timeout = timeout_of(call->patience);
    const struct timespec time = {timeout.tv_sec, timeout.tv_usec * 1000};
    const struct timespec *const span = call->patience == PATIENCE_ENDLESS ? NULL : &time;
    const int ms = span ? (int)(timeout.tv_sec * 1000 + timeout.tv_usec / 1000) : -1;
    sigset_t none;
    CHECK_OK(sigemptyset(&none));
    const sigset_t *const mask = call->has_mask ? &none : NULL;
    if (call->poller <= BY_PPOLL)
        return by_poll(call, ms, span, mask);
    return call->poller <= BY_PSELECT ? by_select(call, span, mask) : by_epoll(call, ms, mask);
}

ssize_t make_call(void *arg)
{
    struct call *const call = arg;
    if (call->action == ACTION_POLL)
        return make_poll(call);
    build_messages(call);
    return call->action == ACTION_READ ? make_read(call) : make_write(call);
}
