#include "sim/network.h"

#include "io/custom.h"
#include "sim/disk.h"
#include "sim/net/datagram.h"
#include "sim/net/listener.h"
#include "sim/net/stream.h"
#include "sim/simulation.h"

static ssize_t receive_message(twill_io *io, struct msghdr *message, int flags, twill_time deadline)
{
    if (io_is_served_file(io))
        return -ENOTSOCK;
    return datagram_is(io) ? datagram_receive(io, message, flags, deadline)
                           : stream_receive(io, message, flags, deadline);
}

static ssize_t send_message(twill_io *io, const struct msghdr *message, int flags,
                            twill_time deadline)
{
    if (io_is_served_file(io))
        return -ENOTSOCK;
    if (flags & MSG_OOB || message->msg_controllen > 0)
        return -ENOTSUP;
    return datagram_is(io) ? datagram_send(io, message, deadline)
                           : stream_send(io, message, deadline);
}

const struct io_environment simulated_environment = {
    .listen = listener_open,
    .bind = datagram_open,
    .connect = listener_connect,
    .receive = receive_message,
    .send = send_message,
    .look_up = datagram_look_up,
    .open = disk_open,
    .serve_path = disk_serve_path,
    .random = twill_random,
    .hides_kernel = true,
};

void network_end_process(struct twill_host *host)
{
    ports_close_all(host);
    tcp_end_process(host);
}

void network_unplug(struct simulation *simulation)
{
    for (size_t i = 0; i < simulation->hosts.count; i++)
        ports_unbind_all(simulation->hosts.all[i]);
    tcp_unplug_all(&simulation->network);
    links_free(&simulation->network);
}

void network_abandon(struct simulation *simulation)
{
    tcp_mute_all(&simulation->network);
    for (size_t i = 0; i < simulation->hosts.count; i++)
        network_end_process(simulation->hosts.all[i]);
    links_free(&simulation->network);
}
