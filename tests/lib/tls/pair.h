/* TLS handles made in one step, and two of them that talk to each other. */
#ifndef TWILL_TESTS_TLS_PAIR_H
#define TWILL_TESTS_TLS_PAIR_H

#include <twill/tls.h>

#include "certificates.h"
#include "support/dialogue.h"

#define TRUSTING(...) TWILL_TLS_OPTIONS(.trust_file = "ca.pem", __VA_ARGS__)
#define SERVING(file, ...) TWILL_TLS_OPTIONS(.certificate_file = (file), __VA_ARGS__)

/* The configuration is released at once: the connection has to keep it alive. */
static inline twill_io *secure(twill_io *transport, const twill_tls_options *options,
                               bool is_client, const char *host)
{
    twill_tls_config *config = NULL;
    char why[256];
    if (twill_tls_config_new(&config, options, why, sizeof why) < 0)
        FAIL("%s", why);
    twill_io *io = NULL;
    CHECK_OK(is_client ? twill_tls_client(&io, transport, config, host)
                       : twill_tls_server(&io, transport, config));
    twill_tls_config_free(config);
    return io;
}

struct pair {
    twill_io *client;
    twill_io *server;
    twill_io *below_client;
    twill_io *below_server;
    int client_result; /* of the handshakes */
    int server_result;
};

static inline struct pair pair_new(const twill_tls_options *client, const char *host,
                                   const twill_tls_options *server)
{
    struct pair pair = {.client = NULL};
    make_linked_handles(&pair.below_client, &pair.below_server);
    pair.client = secure(pair.below_client, client, true, host);
    pair.server = secure(pair.below_server, server, false, NULL);
    return pair;
}

/* It takes turns without waiting, so every step of the handshake is also resumed after a timeout.
 */
static inline struct pair pair_connect(const twill_tls_options *client, const char *host,
                                       const twill_tls_options *server)
{
    struct pair pair = pair_new(client, host, server);
    do {
        pair.client_result = twill_tls_handshake(pair.client, TWILL_NOWAIT);
        pair.server_result = twill_tls_handshake(pair.server, TWILL_NOWAIT);
    } while (pair.client_result == -ETIMEDOUT || pair.server_result == -ETIMEDOUT);
    return pair;
}

static inline void pair_close(const struct pair *pair)
{
    CHECK_OK(twill_close(pair->client));
    CHECK_OK(twill_close(pair->server));
}

static inline void pair_check_and_close(const struct pair *pair)
{
    CHECK_OK(pair->client_result);
    CHECK_OK(pair->server_result);
    say(pair->client, "question");
    hear(pair->server, "question");
    say(pair->server, "answer");
    hear(pair->client, "answer");
    pair_close(pair);
}

/* Writes the sequence until the peer has to read, and returns how much was counted. */
static inline size_t write_until_full(twill_io *io)
{
    char bytes[40000];
    for (size_t total = 0;;) {
        fill_with_sequence(bytes, sizeof bytes, total);
        const ssize_t written = twill_write(io, bytes, sizeof bytes, twill_after(TWILL_MS));
        if (written == -ETIMEDOUT)
            return total;
        CHECK_GE(written, 1);
        total += (size_t)written;
    }
}

static inline void check_failure(const twill_io *io, ssize_t result, int expected, const char *why)
{
    CHECK_EQ(result, expected);
    CHECK_CONTAINS(twill_tls_error(io, expected), why);
}

#endif
