/*
 * Sockets. An address is text:
 *
 *     127.0.0.1:80   [::1]:80   [fe80::1%eth0]:80   name:80   unix:/path   unix:@abstract
 *
 * ":80" is every local address to listen on, IPv6 and IPv4, and the loopback ones to connect to.
 * Port 0 picks a free one. A malformed address gives -EINVAL, and an unknown name -ENXIO.
 */
#ifndef TWILL_NET_H
#define TWILL_NET_H

#include <sys/socket.h>

#include <twill/io.h>

TWILL_BEGIN_DECLS

/** Room for any address that twill writes, with its terminator. */
#define TWILL_ADDRESS_SIZE 128

/** How to listen. Write TWILL_LISTEN_OPTIONS(.reuse_port = 1). */
typedef struct twill_listen_options {
    size_t size;
    int backlog;         /* connections that may wait to be accepted; default the system's limit */
    unsigned reuse_port; /* nonzero: share the port with other sockets that ask the same */
} twill_listen_options;
#define TWILL_LISTEN_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_listen_options, __VA_ARGS__)

/**
 * Listens for TCP or Unix stream connections; for a name, on the first of its addresses that works.
 * The file of a Unix socket is the caller's to remove.
 */
TWILL_API int twill_listen(twill_io **out, const char *address);

/** twill_listen with options. */
TWILL_API int twill_listen_with(twill_io **out, const char *address,
                                const twill_listen_options *options);

/**
 * Takes the next connection. TCP ones have TCP_NODELAY set.
 *
 * After -EMFILE, -ENFILE or -ENOMEM the client is still queued, and the next accept on the handle
 * first waits 10 ms, so that a plain retry loop does not spin.
 */
TWILL_API int twill_accept(twill_io *listener, twill_io **out, twill_time deadline);

/**
 * Tells whether an error of twill_accept is such a shortage, which passes. After any other but a
 * timeout or an interrupt, the caller is cancelled or the listener has failed: end the loop.
 */
TWILL_API bool twill_accept_may_retry(int error);

/**
 * Connects over TCP, with TCP_NODELAY set, or to a Unix stream socket.
 *
 * A name's addresses are raced as in RFC 8305: IPv6 and IPv4 in turn, the next starting when one
 * fails or has had 250 ms. If all fail, the result is the most telling of their errors.
 */
TWILL_API int twill_connect(twill_io **out, const char *address, twill_time deadline);

/**
 * Ends one direction or both: SHUT_RD, SHUT_WR or SHUT_RDWR. Writes under way finish first. After
 * SHUT_RD a read gives 0 where it would have waited, on a datagram socket too. On a connection that
 * was reset it gives -ENOTCONN, and leaves the cause to the handle's next read or write.
 */
TWILL_API int twill_shutdown(twill_io *io, int how, twill_time deadline);

/** Writes the address of this end. Returns 0, -ENOSPC, or -ENOTSOCK. */
TWILL_API int twill_io_local_address(const twill_io *io, char *text, size_t size);

/** Writes the address of the other end. Returns 0, -ENOSPC, -ENOTCONN or -ENOTSOCK. */
TWILL_API int twill_io_peer_address(const twill_io *io, char *text, size_t size);

/** Makes a UDP or Unix datagram socket. Of the options, which may be NULL, reuse_port applies. */
TWILL_API int twill_bind(twill_io **out, const char *address, const twill_listen_options *options);

/** Sends one datagram and returns n. A name is looked up on every call. */
TWILL_API ssize_t twill_send_to(twill_io *io, const void *buf, size_t n, const char *address,
                                twill_time deadline);

/**
 * Receives one datagram and returns its length, which may be 0. One longer than n is cut to n; use
 * twill_recvmsg to be told. `from` is NULL, or TWILL_ADDRESS_SIZE bytes for the sender's address.
 */
TWILL_API ssize_t twill_recv_from(twill_io *io, void *buf, size_t n, char *from,
                                  twill_time deadline);

/** recvmsg(2): one message; an empty datagram is not an end. MSG_DONTWAIT means TWILL_NOWAIT. */
TWILL_API ssize_t twill_recvmsg(twill_io *io, struct msghdr *msg, int flags, twill_time deadline);

/** sendmsg(2): one message, of which a stream may take only a part. */
TWILL_API ssize_t twill_sendmsg(twill_io *io, const struct msghdr *msg, int flags,
                                twill_time deadline);

/**
 * Looks up a host name on the calling fiber or thread, and may wait. It stores at most `room` IPv4
 * and IPv6 addresses, best first, and returns how many; their ports are ignored.
 *
 * It fails with -ENXIO if the name has no address, -EAGAIN if that could not be found out, or
 * -ETIMEDOUT, -ECANCELED or -EINTR.
 */
typedef int (*twill_resolver)(void *arg, const char *name, struct sockaddr_storage *found,
                              size_t room, twill_time deadline);

/**
 * Sets the process's resolver; lookups under way finish with the old one. NULL restores the
 * default, which is getaddrinfo on a helper thread.
 */
TWILL_API void twill_set_resolver(twill_resolver resolver, void *arg);

TWILL_END_DECLS

#endif
