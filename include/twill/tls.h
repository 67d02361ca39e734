/*
 * TLS 1.2 and 1.3 over any twill_io, on OpenSSL 3 or later. Link with -ltwill-tls.
 *
 * A TLS handle is an ordinary twill_io: one fiber may read while another writes, and a call that
 * timed out can be made again. twill_shutdown with SHUT_WR sends the peer a clean end, and so does
 * twill_close unless the handle was aborted or in use.
 *
 * twill_close waits, even in a cancelled fiber, until the bytes written are safe from a reset. It
 * gives up after 5 s without progress, or 30 s in all. If bytes may be lost, it gives the
 * transport's error or -ECONNABORTED.
 *
 * Besides the errors of the transport, calls give these, which last, and which twill_tls_error
 * explains:
 *
 *     -EKEYREJECTED   the peer's certificate was not accepted
 *     -ECONNABORTED   the transport ended without a clean end, so the data may be cut short
 *     -EPROTO         anything else, such as an alert from the peer or a damaged record
 *
 * OpenSSL runs on the caller's stack: give a fiber that uses TLS at least 64 KiB.
 */
#ifndef TWILL_TLS_H
#define TWILL_TLS_H

#include <twill/io.h>

TWILL_BEGIN_DECLS

/** Certificates and settings, shared by any number of connections on any threads. */
typedef struct twill_tls_config twill_tls_config;

/** What a configuration holds. Files are PEM. Write TWILL_TLS_OPTIONS(.trust_file = "ca.pem"). */
typedef struct twill_tls_options {
    size_t size;
    const char *certificate_file; /* ours, then its chain; a server needs one */
    const char *key_file;         /* not encrypted; default: certificate_file */
    /* Who may vouch for the peer. A client's default is the system's store. A server that has one
     * demands a certificate of every client. */
    const char *trust_file;
    const char *protocols; /* for ALPN, best first, such as "h2,http/1.1"; default none */
    /* The caller's own SSL_CTX, in place of all the above; a reference is taken. Its callbacks run
     * with the connection locked, and must not call twill. */
    struct ssl_ctx_st *ssl_ctx;
    size_t insecure; /* nonzero: a client accepts any certificate, for any name */
} twill_tls_options;
#define TWILL_TLS_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_tls_options, __VA_ARGS__)

/**
 * Makes a configuration, reading its files on another thread. On failure it writes the cause to
 * `why`, cut to why_size bytes, which may be 0.
 *
 * Returns 0, -EINVAL, -ENOMEM, or the error of opening a file.
 */
TWILL_API int twill_tls_config_new(twill_tls_config **out, const twill_tls_options *options,
                                   char *why, size_t why_size);

/** Releases a configuration; its connections keep it for as long as they need. NULL is ignored. */
TWILL_API void twill_tls_config_free(twill_tls_config *config);

/**
 * Makes the client end of a connection, which on success owns `transport`. The server's certificate
 * must be valid for `host`: a name, which is also sent for SNI, or an IP address without brackets.
 * That holds with the caller's own context too. Only an insecure client may pass NULL.
 *
 * Returns 0, -EINVAL or -ENOMEM.
 */
TWILL_API int twill_tls_client(twill_io **out, twill_io *transport, twill_tls_config *config,
                               const char *host);

/**
 * Makes the server end of a connection, which on success owns `transport`.
 *
 * Returns 0, -ENOMEM, or -EINVAL, as for a configuration with no certificate.
 */
TWILL_API int twill_tls_server(twill_io **out, twill_io *transport, twill_tls_config *config);

/**
 * Completes the handshake, as the first read or write otherwise does; call it before a select. In
 * TLS 1.3 a client learns that its own certificate was refused only from a later read.
 */
TWILL_API int twill_tls_handshake(twill_io *io, twill_time deadline);

/** Returns the protocol that ALPN chose, or "" if none or not yet. It lasts as long as io. */
TWILL_API const char *twill_tls_protocol(const twill_io *io);

/**
 * Returns the cause of an error that a call on io gave, such as "the peer's certificate was
 * refused: hostname mismatch", or else twill_strerror's text. It lasts as long as io.
 */
TWILL_API const char *twill_tls_error(const twill_io *io, int error);

/**
 * Returns the connection's SSL, or NULL if io is not a TLS handle. Use it only while no call on io
 * is in progress, to change settings before the handshake or to ask about the peer after it.
 */
TWILL_API struct ssl_st *twill_tls_ssl(const twill_io *io);

TWILL_END_DECLS

#endif
