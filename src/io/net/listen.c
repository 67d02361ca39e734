/* The server's side: binding, listening and accepting. */
#include <limits.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/options.h"
#include "io/custom.h"
#include "io/environment.h"
#include "io/net/resolve.h"
#include "io/net/socket.h"
#include "io/perform.h"
#include "os/clock.h"
#include "os/system.h"

#define OLDEST_SIZE (offsetof(twill_listen_options, reuse_port) + sizeof(unsigned))
#define SHORTAGE_DELAY (10 * TWILL_MS)

static int bind_socket(int fd, const struct address *address, int type,
                       const twill_listen_options *options)
{
    const sa_family_t family = address->any.sa_family;
    int error = 0;
    /* So that a server can restart while its old connections are in TIME_WAIT. */
    if (family != AF_UNIX && type == SOCK_STREAM)
        error = socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (!error && family != AF_UNIX && options->reuse_port)
        error = socket_set(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    /* Whatever net.ipv6.bindv6only says. */
    if (!error && family == AF_INET6)
        error = socket_set(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    /* Its connections inherit this. */
    if (!error && family != AF_UNIX && type == SOCK_STREAM)
        error = socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (!error)
        error = (int)SYSTEM(bind(fd, &address->any, address->length));
    /* The kernel cuts the backlog down to net.core.somaxconn. */
    if (!error && type == SOCK_STREAM)
        error = (int)SYSTEM(listen(fd, options->backlog ? options->backlog : INT_MAX));
    return error;
}

static int open_at(twill_io **out, const struct address *address, int type,
                   const twill_listen_options *options)
{
    const int fd = socket_open(address, type);
    if (fd < 0)
        return fd;
    int error = bind_socket(fd, address, type, options);
    if (!error)
        error = io_new(out, fd, type == SOCK_STREAM ? socket_stream_kind(address) : IO_DATAGRAM);
    if (error)
        socket_close(fd);
    return error;
}

static int open_bound(twill_io **out, const char *text, int type, const twill_listen_options *given)
{
    twill_listen_options options;
    if (!out || !options_read(&options, sizeof options, OLDEST_SIZE, given) || options.backlog < 0)
        return -EINVAL;
    struct endpoint endpoint;
    int error = address_parse(&endpoint, text);
    if (error)
        return error;
    const struct io_environment *const environment = io_environment();
    if (type == SOCK_STREAM && environment->listen)
        return environment->listen(out, text, &options);
    if (type == SOCK_DGRAM && environment->bind)
        return environment->bind(out, text, &options);
    struct address_list *list;
    if ((error = resolve(&list, &endpoint, ADDRESS_TO_BIND, TWILL_FOREVER)))
        return error;
    /* A port in use ends the search, or two servers could each get some of the name's addresses. */
    size_t next = 0;
    do
        error = open_at(out, &list->at[next++], type, &options);
    while (next < list->count && socket_error_is_local(error));
    free(list);
    return error;
}

int twill_listen(twill_io **out, const char *address)
{
    return open_bound(out, address, SOCK_STREAM, NULL);
}

int twill_listen_with(twill_io **out, const char *address, const twill_listen_options *options)
{
    return open_bound(out, address, SOCK_STREAM, options);
}

int twill_bind(twill_io **out, const char *address, const twill_listen_options *options)
{
    return open_bound(out, address, SOCK_DGRAM, options);
}

/* accept(2) passes on the network errors of a connection that has failed in the queue. */
static bool is_clients_fault(int error)
{
    return error == -ECONNABORTED || error == -EPROTO || error == -ENETDOWN ||
           error == -ENOPROTOOPT || error == -EHOSTDOWN || error == -ENONET ||
           error == -EHOSTUNREACH || error == -ENETUNREACH;
}

bool twill_accept_may_retry(int error)
{
    return error == -EMFILE || error == -ENFILE || error == -ENOMEM || error == -ENOBUFS;
}

static int take_connection(twill_io *listener, twill_time deadline)
{
    int fd = load_relaxed(&listener->accepted_fd);
    if (unlikely(fd >= 0))
        return fd;
    do
        fd = (int)operation_perform(listener, &(struct operation){.kind = OP_ACCEPT}, deadline);
    while (is_clients_fault(fd));
    return fd;
}

/* A listener that the program has not had its hands on passes on only the options that we set. */
static int wrap_client(twill_io **out, int fd, const twill_io *listener)
{
    if (io_is_shared(listener))
        return socket_wrap_connection(out, fd, listener->kind);
    const int error = io_new(out, fd, listener->kind);
    if (!error)
        (*out)->closing = CLOSE_HERE;
    return error;
}

static int accept_socket(const struct io_call *call, twill_io **out, twill_time deadline)
{
    twill_io *const listener = call->io;
    if (unlikely(listener->last_accept == ACCEPT_FELL_SHORT)) {
        const int error = io_sleep_until(listener, clock_now() + SHORTAGE_DELAY, deadline);
        if (error && error != -ETIMEDOUT)
            return error;
    }
    const int fd = take_connection(listener, deadline);
    if (unlikely(call->is_detached))
        return fd;
    const int error = fd < 0 ? fd : wrap_client(out, fd, listener);
    store_relaxed(&listener->accepted_fd, error && fd >= 0 ? fd : -1);
    listener->last_accept = !error                          ? ACCEPT_TOOK_ONE
                            : twill_accept_may_retry(error) ? ACCEPT_FELL_SHORT
                                                            : ACCEPT_TOOK_NONE;
    return error;
}

static int accept_custom(twill_io *listener, twill_io **out, twill_time deadline)
{
    const struct custom_io *const custom = custom_of(listener);
    const int error =
        custom->ops.accept ? custom->ops.accept(custom->state, out, deadline) : -ENOTSUP;
    return error ? (int)custom_result(listener, error) : 0;
}

static ssize_t accept_locked(struct io_call *call, void *out, twill_time deadline)
{
    if (call->io->kind == IO_CUSTOM)
        return accept_custom(call->io, out, deadline);
    return io_is_socket(call->io) ? accept_socket(call, out, deadline) : -ENOTSOCK;
}

int twill_accept(twill_io *listener, twill_io **out, twill_time deadline)
{
    if (!listener || !out)
        return -EINVAL;
    return (int)io_call_run(listener, SIDE_READ, accept_locked, (void *)out, deadline);
}
