#include "lib/dns/channel.h"

#include <string.h>

#include <twill/io.h>

#define MAX_TRIES 16
#define MAX_TIMEOUT_MS (3600 * 1000)
#define MAX_TIMEOUT (MAX_TIMEOUT_MS * TWILL_MS)

int settings_read(struct settings *settings, const twill_dns_options *options)
{
    memset(settings, 0, sizeof *settings);
    if (!options)
        return 0;
    if (options->size != sizeof *options || options->timeout < 0 || options->tries > MAX_TRIES)
        return -EINVAL;
    if (options->servers) {
        const size_t length = strlen(options->servers);
        if (length == 0 || length >= MAX_SERVERS_SIZE)
            return -EINVAL;
        memcpy(settings->servers, options->servers, length);
    }
    const int64_t timeout = options->timeout < MAX_TIMEOUT ? options->timeout : MAX_TIMEOUT;
    settings->timeout_ms = (int)((timeout + TWILL_MS - 1) / TWILL_MS);
    settings->tries = (int)options->tries;
    return 0;
}

int channel_error(int status)
{
    switch (status) {
    case ARES_SUCCESS:
        return 0;
    case ARES_ENOTFOUND:
    case ARES_ENODATA:
        return -ENXIO;
    case ARES_EBADNAME:
    case ARES_EBADSTR:
        return -EINVAL;
    case ARES_ENOMEM:
        return -ENOMEM;
    default:
        return -EAGAIN;
    }
}

static void watch_socket(void *arg, ares_socket_t fd, int readable, int writable)
{
    struct channel *const channel = arg;
    nfds_t i = 0;
    while (i < channel->count && channel->sockets[i].fd != fd)
        i++;
    if (i < channel->count)
        channel->sockets[i] = channel->sockets[--channel->count];
    const short events = (short)((readable ? POLLIN : 0) | (writable ? POLLOUT : 0));
    if (events != 0 && channel->count < MAX_SOCKETS)
        channel->sockets[channel->count++] = (struct pollfd){.fd = fd, .events = events};
}

int channel_open(struct channel *channel, const struct settings *settings)
{
    channel->count = 0;
    /* CMakeLists.txt defines the two TIMEOUT_CAP names. */
    struct ares_options options = {.timeout = settings->timeout_ms,
                                   .tries = settings->tries,
                                   .sock_state_cb = watch_socket,
                                   .sock_state_cb_data = channel,
                                   TIMEOUT_CAP_FIELD};
    const int given = ARES_OPT_SOCK_STATE_CB | TIMEOUT_CAP_OPTION |
                      (settings->timeout_ms ? ARES_OPT_TIMEOUTMS : 0) |
                      (settings->tries ? ARES_OPT_TRIES : 0);
    /* ares_library_init has work to do only on Windows and Android. */
    int status = ares_init_options(&channel->ares, &options, given);
    if (status != ARES_SUCCESS || settings->servers[0] == '\0')
        return channel_error(status);
    status = ares_set_servers_ports_csv(channel->ares, settings->servers);
    if (status != ARES_SUCCESS)
        channel_close(channel);
    return channel_error(status);
}

int channel_step(struct channel *channel, twill_time deadline)
{
    struct timeval room;
    const struct timeval *const retry = ares_timeout(channel->ares, NULL, &room);
    const twill_time retry_at =
        retry ? twill_after(retry->tv_sec * TWILL_SEC + retry->tv_usec * TWILL_US) : TWILL_FOREVER;
    const bool retry_is_first = retry_at < deadline;
    const int ready =
        twill_poll(channel->sockets, channel->count, retry_is_first ? retry_at : deadline);
    if (ready < 0 && !(ready == -ETIMEDOUT && retry_is_first))
        return ready;

    /* One socket at a time, since handling it may close the others. */
    struct pollfd event = {.fd = ARES_SOCKET_BAD};
    for (nfds_t i = 0; ready > 0 && i < channel->count && event.revents == 0; i++)
        event = channel->sockets[i];
    ares_process_fd(channel->ares, event.revents & ~POLLOUT ? event.fd : ARES_SOCKET_BAD,
                    event.revents & POLLOUT ? event.fd : ARES_SOCKET_BAD);
    return 0;
}

void channel_close(struct channel *channel)
{
    ares_destroy(channel->ares);
}
