/*
 * A name server on loopback, run by fibers. A name's first label says what it does:
 *
 *     both     127.0.0.1 and ::1           four      127.0.0.1, and no IPv6 address
 *     half     127.0.0.1; silent on IPv6   silent    never answers
 *     lossy    as four, but ignores the first two queries
 *     large    truncated over UDP; 127.0.0.1 to 127.0.0.100 over TCP
 *     cut      an answer that stops in the middle of its record
 *     broken   a server failure            any other does not exist
 *
 * A second label such as "x-ae" overrides that, with a letter for IPv4 and one for IPv6: address,
 * empty, no such name, failure or silence. Under "other.test", any name has 127.0.0.2 and ::2.
 */
#ifndef TWILL_TESTS_DNS_NAME_SERVER_H
#define TWILL_TESTS_DNS_NAME_SERVER_H

#include "support/dialogue.h"

struct name_server {
    char address[TWILL_ADDRESS_SIZE];
    twill_io *udp;
    twill_io *tcp;
    twill_scope *fibers;
    atomic_int queries;
    atomic_int tcp_queries;
};

void name_server_start(struct name_server *server);
void name_server_stop(struct name_server *server);

#endif
