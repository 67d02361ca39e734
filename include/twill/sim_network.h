/*
 * The links between simulated hosts. Each carries one direction, from one host to another.
 *
 * In these calls a NULL host means every other host, with those that start later. A later call
 * overrides an earlier one. Naming one host twice means its own loopback. Unix sockets use no link.
 *
 * Each returns 0, -EINVAL, -ENOMEM, or -ENOTSUP outside a simulation.
 */
#ifndef TWILL_SIM_NETWORK_PUBLIC_H
#define TWILL_SIM_NETWORK_PUBLIC_H

#include <twill/hosts.h>

TWILL_BEGIN_DECLS

/**
 * What a link is like. Write TWILL_LINK_OPTIONS(.latency = 20 * TWILL_MS). With neither latency nor
 * jitter, delays run from 1 microsecond to 2 ms. Each may be up to a day.
 */
typedef struct twill_link_options {
    size_t size;
    int64_t latency;          /* the least one-way delay, in ns */
    int64_t jitter;           /* the most that is added to it */
    unsigned loss_percent;    /* of packets; TCP sends them again, 200 ms or more later */
    unsigned repeat_percent;  /* of datagrams, which arrive twice */
    unsigned reorder_percent; /* of datagrams, which are held back while later ones pass */
    unsigned reserved;        /* must be 0 */
} twill_link_options;
#define TWILL_LINK_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_link_options, __VA_ARGS__)

/** Sets what a link is like, for packets sent from now on. NULL options restore the default. */
TWILL_API int twill_link_set(twill_host *from, twill_host *to, const twill_link_options *options);

/**
 * Drops all that `from` sends to `to` from now on, acknowledgements and handshakes too. TCP keeps
 * trying, ever more seldom, and gives -ECONNABORTED after about 15 minutes, or 2 for a connect.
 */
TWILL_API int twill_link_cut(twill_host *from, twill_host *to);

/** Undoes twill_link_cut. What TCP has held back arrives with its next try. */
TWILL_API int twill_link_mend(twill_host *from, twill_host *to);

/** Resets both ends of every TCP connection between the hosts, whichever of them made it. */
TWILL_API int twill_link_reset(twill_host *from, twill_host *to);

TWILL_END_DECLS

#endif
