/*
 * Name lookups on c-ares, which take no thread and stop as soon as their deadline passes or their
 * fiber is cancelled. Link with -ltwill-dns.
 */
#ifndef TWILL_DNS_H
#define TWILL_DNS_H

#include <sys/socket.h>

#include <twill/base.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** Whom to ask, and how patiently. Write TWILL_DNS_OPTIONS(.servers = "192.0.2.53"). */
typedef struct twill_dns_options {
    size_t size;
    /* Up to 255 bytes, such as "192.0.2.53,[::1]:5353"; default: those of /etc/resolv.conf */
    const char *servers;
    int64_t timeout; /* ns to wait for a server in the first round; default c-ares's */
    size_t tries;    /* rounds of asking every server, at most 16; default c-ares's */
} twill_dns_options;
#define TWILL_DNS_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_dns_options, __VA_ARGS__)

/**
 * Makes twill_connect, and every other call that takes a name, look it up with twill_dns_lookup and
 * a copy of these options. twill_set_resolver undoes it.
 *
 * Returns 0, -EINVAL or -ENOMEM.
 */
TWILL_API int twill_dns_install(const twill_dns_options *options);

/**
 * Looks a name up in /etc/hosts, and if it is not there, in the DNS with resolv.conf's search list.
 * It stores at most `room` addresses of one host, with port 0, IPv6 and IPv4 in turn, and returns
 * how many. Once one family has answered with addresses, the other has half a second more.
 *
 * It fails with -ENXIO if the name has no address, -EAGAIN if the servers did not say, -EINVAL,
 * -ENOMEM, -ETIMEDOUT, -ECANCELED or -EINTR.
 */
TWILL_API int twill_dns_lookup(const char *name, struct sockaddr_storage *found, size_t room,
                               const twill_dns_options *options, twill_time deadline);

TWILL_END_DECLS

#endif
