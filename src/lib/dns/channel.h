/*
 * A c-ares channel that one fiber drives through twill_poll.
 *
 * Each name that is asked for has its own, so lookups share no lock, each gets a fresh source port,
 * a change to resolv.conf takes effect at once, and cancelling one is just closing it. Nor can
 * c-ares shorten the timeout, as it does once a channel has seen a few quick answers.
 */
#ifndef TWILL_LIB_DNS_CHANNEL_H
#define TWILL_LIB_DNS_CHANNEL_H

#include <poll.h>
#include <sys/select.h> /* ares.h needs fd_set */

#include <ares.h>

#include <twill/dns.h>

#define MAX_SERVERS_SIZE 256
/* One for UDP and one for TCP to each of as many servers as that list can name. */
#define MAX_SOCKETS (MAX_SERVERS_SIZE / 2)

/* The options, checked and with nothing borrowed. Zero means the default. */
struct settings {
    char servers[MAX_SERVERS_SIZE];
    int timeout_ms;
    int tries;
};

struct channel {
    ares_channel ares;
    nfds_t count;
    struct pollfd sockets[MAX_SOCKETS];
};

/* Returns 0 or -EINVAL. */
int settings_read(struct settings *settings, const twill_dns_options *options);

int channel_open(struct channel *channel, const struct settings *settings);

/* Waits for one event and lets c-ares handle it. Returns 0, or what ended the wait. */
int channel_step(struct channel *channel, twill_time deadline);

/* Queries still open get their callbacks first. */
void channel_close(struct channel *channel);

/* Turns a c-ares status into 0 or a negative errno value. */
int channel_error(int status);

#endif
