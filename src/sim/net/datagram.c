#include "sim/net/datagram.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "core/sched/observe.h"
#include "sim/net/link.h"
#include "sim/net/socket.h"

/* Linux's defaults. */
enum {
    LONGEST_V4 = 65507,
    LONGEST_V6 = 65527,
    RECEIVE_BUFFER = 212992,
    LONGEST_UNIX = RECEIVE_BUFFER - 32,
    OVERHEAD = 832, /* what an empty datagram takes of the buffer */
    UNIX_QUEUE = 11,
};

#define UNIX_RETRY_PERIOD TWILL_MS
#define MOST_HELD_BACK (10 * TWILL_MS)

struct datagram {
    struct packet packet; /* its node is also for the receiver's queue */
    struct site from;
    struct site to;
    size_t size;
    char bytes[];
};

struct mailbox {
    struct port port;
    struct list queue;
    size_t count;
    size_t used; /* of RECEIVE_BUFFER */
    bool is_read_shut;
    bool is_write_shut;
};

static const twill_io_ops ops;

static bool is_ready(void *state, int op)
{
    const struct mailbox *const box = state;
    return op != TWILL_READABLE || box->count > 0 || box->is_read_shut || !box->port.table ||
           box->port.socket.is_aborted;
}

static void enqueue(struct mailbox *box, struct datagram *datagram)
{
    list_append(&box->queue, &datagram->packet.node);
    box->count++;
    box->used += datagram->size + OVERHEAD;
    socket_notify(&box->port.socket);
}

static void drop_first(struct mailbox *box)
{
    struct datagram *const first =
        container_of(list_shift(&box->queue), struct datagram, packet.node);
    box->count--;
    box->used -= first->size + OVERHEAD;
    free(first);
}

static void deliver(struct wire *wire, struct packet *packet)
{
    const struct link *const link = container_of(wire, struct link, datagrams);
    struct datagram *const datagram = (struct datagram *)packet;
    /* Of sockets that share a port, each sender always reaches the same. */
    const uint64_t choice = (uint64_t)link->from->index << 16 | datagram->from.port;
    struct mailbox *const box =
        (struct mailbox *)port_at(link->to, PROTOCOL_DATAGRAM, &datagram->to, choice);
    if (box && box->used + datagram->size + OVERHEAD <= RECEIVE_BUFFER)
        enqueue(box, datagram);
    else
        free(datagram);
}

static struct datagram *make(const struct msghdr *message, const struct datagram *model)
{
    struct datagram *const datagram = memory_alloc(sizeof *datagram + model->size);
    if (datagram) {
        *datagram = *model;
        (void)vector_gather(datagram->bytes, model->size, message->msg_iov, message->msg_iovlen);
    }
    return datagram;
}

static void put_on_wire(struct link *link, struct datagram *datagram, bool is_held_back)
{
    const int64_t delay = link_draw_delay(link);
    twill_time arrival = MAX(twill_after(delay), link->last_in_order);
    if (is_held_back)
        arrival += (int64_t)(random_next(&link->random) % (uint64_t)(2 * delay + MOST_HELD_BACK));
    else
        link->last_in_order = arrival;
    datagram->packet.arrival = arrival;
    link->datagrams.deliver = deliver;
    wire_put(&link->datagrams, &datagram->packet);
}

static int send_over(struct link *link, const struct msghdr *message, const struct datagram *model)
{
    if (link_is_cut(link) || link_draw_fault(link, LINK_LOSS, "a datagram"))
        return 0;
    struct datagram *datagram = make(message, model);
    if (!datagram)
        return -ENOMEM;
    put_on_wire(link, datagram, link_draw_fault(link, LINK_REORDER, "a datagram"));
    if (link_draw_fault(link, LINK_REPEAT, "a datagram") && (datagram = make(message, model)))
        put_on_wire(link, datagram, link_draw_fault(link, LINK_REORDER, "a datagram"));
    return 0;
}

/* Only a socket with IPv6's wildcard has both families. */
static int check_family(const struct site *from, const struct site *to)
{
    if (from->is_path || to->is_path)
        return from->is_path == to->is_path ? 0 : from->is_path ? -EINVAL : -EAFNOSUPPORT;
    if (site_is_v4(from))
        return site_is_v4(to) ? 0 : -EAFNOSUPPORT;
    return !site_is_v4(to) || site_is_wildcard(from) ? 0 : -ENETUNREACH;
}

static int send_udp(const struct socket *socket, const struct msghdr *message,
                    struct datagram *model)
{
    site_aim(&model->to);
    struct twill_host *const owner = site_owner(socket->host, &model->to);
    if (model->to.port == 0 || (owner != socket->host && site_is_loopback(&model->from)))
        return -EINVAL;
    if (model->size > (site_is_v4(&model->to) ? LONGEST_V4 : LONGEST_V6))
        return -EMSGSIZE;
    if (!owner)
        return 0;
    if (site_is_wildcard(&model->from))
        model->from.ip = site_source(socket->host, &model->to);
    struct link *const link = link_between(socket->host, owner);
    return link ? send_over(link, message, model) : -ENOMEM;
}

/* It is never lost: the sender waits for room. */
static int send_unix(struct socket *socket, const struct msghdr *message,
                     const struct datagram *model, twill_time deadline)
{
    int error = model->size > LONGEST_UNIX ? -EMSGSIZE : 0;
    while (!error && !socket->is_aborted) {
        struct mailbox *const box =
            (struct mailbox *)port_at(socket->host, PROTOCOL_DATAGRAM, &model->to, 0);
        if (!box || box->is_read_shut)
            return box ? -EPIPE : site_missing_path_error(&model->to);
        if (box->count < UNIX_QUEUE && box->used < RECEIVE_BUFFER) {
            struct datagram *const datagram = make(message, model);
            if (datagram)
                enqueue(box, datagram);
            return datagram ? 0 : -ENOMEM;
        }
        error = socket_pause(socket, WAIT_WRITABLE, UNIX_RETRY_PERIOD, deadline);
    }
    return error ? error : -EBADF;
}

static int refuse_with_no_address(const struct mailbox *box)
{
    return box->port.socket.site.is_path ? -ENOTCONN : -EDESTADDRREQ;
}

ssize_t datagram_send(twill_io *io, const struct msghdr *message, twill_time deadline)
{
    struct mailbox *const box = twill_io_state(io, &ops);
    struct socket *const socket = &box->port.socket;
    if (!box->port.table)
        return -EBADF;
    if (!message->msg_name || message->msg_namelen == 0)
        return refuse_with_no_address(box);
    struct datagram model = {.from = socket->site,
                             .size = vector_size(message->msg_iov, message->msg_iovlen)};
    int error = site_from_address(&model.to, message->msg_name, message->msg_namelen);
    if (error || (error = check_family(&model.from, &model.to)))
        return error;
    if (box->is_write_shut)
        return -EPIPE;
    error = model.to.is_path ? send_unix(socket, message, &model, deadline)
                             : send_udp(socket, message, &model);
    return error ? error : (ssize_t)model.size;
}

static void write_sender(struct msghdr *message, const struct mailbox *box, const struct site *from)
{
    const struct address sender = site_to_address(from, !site_is_v4(&box->port.socket.site));
    memcpy(message->msg_name, &sender.local, MIN(message->msg_namelen, sender.length));
    message->msg_namelen = sender.length;
}

static ssize_t receive(struct mailbox *box, struct msghdr *message, int flags, twill_time deadline)
{
    int error = 0;
    while (!error && !is_ready(box, TWILL_READABLE))
        error = socket_wait(&box->port.socket, WAIT_READABLE, deadline);
    if (error || !box->port.table || box->port.socket.is_aborted)
        return error ? error : -EBADF;
    message->msg_controllen = 0;
    message->msg_flags = 0;
    if (box->count == 0) {
        message->msg_namelen = 0;
        return 0;
    }
    const struct datagram *const first =
        container_of(box->queue.first, struct datagram, packet.node);
    const size_t size = first->size;
    const size_t copied = vector_scatter(first->bytes, size, message->msg_iov, message->msg_iovlen);
    if (copied < size)
        message->msg_flags = MSG_TRUNC;
    if (message->msg_name)
        write_sender(message, box, &first->from);
    if (!(flags & MSG_PEEK))
        drop_first(box);
    return (ssize_t)(flags & MSG_TRUNC ? size : copied);
}

ssize_t datagram_receive(twill_io *io, struct msghdr *message, int flags, twill_time deadline)
{
    if (flags & (MSG_OOB | MSG_ERRQUEUE))
        return -ENOTSUP;
    return receive(twill_io_state(io, &ops), message, flags, deadline);
}

static ssize_t read_one(void *box, void *buf, size_t n, twill_time deadline)
{
    struct msghdr message = {.msg_iov = &(struct iovec){buf, n}, .msg_iovlen = 1};
    return receive(box, &message, 0, deadline);
}

static ssize_t refuse_write(void *box, const void *buf, size_t n, twill_time deadline)
{
    (void)buf, (void)n, (void)deadline;
    return refuse_with_no_address(box);
}

/* UDP says that it has no peer, and is shut all the same. */
static int shut_down(void *state, int how, twill_time deadline)
{
    struct mailbox *const box = state;
    (void)deadline;
    box->is_read_shut |= how != SHUT_WR;
    box->is_write_shut |= how != SHUT_RD;
    socket_notify(&box->port.socket);
    return box->port.socket.site.is_path ? 0 : -ENOTCONN;
}

static int close_mailbox(void *state)
{
    struct mailbox *const box = state;
    port_unbind(&box->port);
    while (box->count > 0)
        drop_first(box);
    free(box);
    return 0;
}

static const twill_io_ops ops = {
    .size = sizeof ops,
    .read = read_one,
    .write = refuse_write,
    .shutdown = shut_down,
    .address = socket_write_address,
    .ready = is_ready,
    .abort = socket_abort,
    .close = close_mailbox,
};

bool datagram_is(const twill_io *io)
{
    return twill_io_state(io, &ops) != NULL;
}

int datagram_open(twill_io **out, const char *address, const twill_listen_options *options)
{
    scheduling_point();
    struct mailbox *const box = memory_zeroed(1, sizeof *box);
    const int error =
        box ? port_open(&box->port, PROTOCOL_DATAGRAM, address, options, &ops) : -ENOMEM;
    if (!error)
        *out = box->port.socket.io;
    return error;
}

int datagram_look_up(twill_io *io, const char *text, struct address *out)
{
    const struct mailbox *const box = twill_io_state(io, &ops);
    struct site_list found;
    const int error = site_look_up(&found, twill_host_self(), text, SITE_TO_REACH);
    if (error)
        return error;
    for (size_t i = 1; box && i < found.count && check_family(&box->port.socket.site, &found.site);
         i++)
        found.site.ip = found.ips[i];
    *out = site_to_address(&found.site, !site_is_v4(&found.site));
    return 0;
}
