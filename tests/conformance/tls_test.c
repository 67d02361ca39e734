/* The kinds of stream that are TLS. */
#include <openssl/ssl.h>

#include "../lib/tls/pair.h"
#include "transports.h"

static twill_tls_config *client_config;
static twill_tls_config *server_config;

/* The client writes, so in TLS 1.3 it has tickets that it never reads. */
static struct stream add_tls(struct stream stream, int version)
{
    CHECK_OK(twill_tls_client(&stream.writer, stream.writer, client_config, "good.test"));
    CHECK_OK(twill_tls_server(&stream.reader, stream.reader, server_config));
    CHECK(SSL_set_max_proto_version(twill_tls_ssl(stream.writer), version));
    for (int client = -ETIMEDOUT, server = -ETIMEDOUT; client || server;) {
        client = twill_tls_handshake(stream.writer, twill_after(100 * TWILL_US));
        server = twill_tls_handshake(stream.reader, twill_after(100 * TWILL_US));
        CHECK((client == 0 || client == -ETIMEDOUT) && (server == 0 || server == -ETIMEDOUT));
    }
    CHECK_EQ(SSL_version(twill_tls_ssl(stream.reader)), version);
    return stream;
}

static struct stream open_tls12(void)
{
    return add_tls(open_tcp(), TLS1_2_VERSION);
}

static struct stream open_tls13(void)
{
    return add_tls(open_tcp(), TLS1_3_VERSION);
}

static struct stream open_tls13_to_client(void)
{
    const struct stream to_server = open_tls13();
    return (struct stream){.writer = to_server.reader, .reader = to_server.writer};
}

static struct stream open_tls13_on_socketpair(void)
{
    return add_tls(open_socketpair(), TLS1_3_VERSION);
}

int main(void)
{
    enum { LIKE_TLS = LIKE_A_SOCKET | CLOSE_WAITS };
    static const struct kind kinds[] = {
        {"tls12", open_tls12, LIKE_TLS},
        {"tls13", open_tls13, LIKE_TLS},
        {"tls13_to_client", open_tls13_to_client, LIKE_TLS},
        {"tls13_on_socketpair", open_tls13_on_socketpair, LIKE_TLS},
        {"tls12_simulated", open_tls12, LIKE_TLS | IS_SIMULATED},
        {"tls13_simulated", open_tls13, LIKE_TLS | IS_SIMULATED},
    };
    certificates_make();
    CHECK_OK(twill_tls_config_new(&client_config, TRUSTING(), NULL, 0));
    CHECK_OK(twill_tls_config_new(&server_config, SERVING("good.pem"), NULL, 0));
    const int status = suite_run(kinds, COUNT_OF(kinds));
    twill_tls_config_free(client_config);
    twill_tls_config_free(server_config);
    certificates_remove();
    return status;
}
