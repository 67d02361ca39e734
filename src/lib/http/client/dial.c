/* Making a connection: TCP, then any TLS, then a version of HTTP. */
#include <stdio.h>
#include <string.h>

#include <openssl/ssl.h>

#include "lib/http/client/fetch.h"

enum { ADDRESS_ROOM = 272, WHY_ROOM = 512 };

static int connect_to_origin(twill_http_response *fetch, twill_io **io)
{
    const struct url *const url = &fetch->url;
    /* To twill_connect, "unix:80" would be a path. A name means the same in any letter case. */
    const char *const host = strcmp(url->host, "unix") == 0 ? "UNIX" : url->host;
    char address[ADDRESS_ROOM];
    snprintf(address, sizeof address, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, url->port);
    const int result = twill_connect(io, address, fetch->deadline);
    if (result < 0)
        return fetch_fail(fetch, result, "cannot connect to %s: %s", address,
                          result == -ENXIO ? "the name has no address" : twill_strerror(result));
    return 0;
}

/* The offer is the connection's and not the settings', as these also serve callers with no HTTP/2.
 */
static int offer_protocols(const twill_io *io, bool offers_h2)
{
    static const unsigned char both[] = "\x02h2\x08http/1.1";
    const unsigned skipped = offers_h2 ? 0 : 1U + both[0];
    const unsigned size = (unsigned)sizeof both - 1 - skipped;
    return SSL_set_alpn_protos(twill_tls_ssl(io), both + skipped, size) == 0 ? 0 : -ENOMEM;
}

static int secure(twill_http_response *fetch, twill_io **io, twill_tls_config *config,
                  bool offers_h2)
{
    int result = twill_tls_client(io, *io, config, fetch->url.host);
    if (result == 0)
        result = offer_protocols(*io, offers_h2);
    if (result == 0)
        result = twill_tls_handshake(*io, fetch->deadline);
    if (result < 0)
        return fetch_fail(fetch, result, "no TLS handshake with %s: %s", fetch->url.authority,
                          twill_tls_error(*io, result));
    return 0;
}

static int start_http(twill_http_response *fetch, twill_io *io, bool is_h2,
                      struct client_connection **out)
{
    const size_t max_headers = fetch->client->options.max_headers;
    if (!is_h2)
        return h1_client_new(out, io, max_headers);
    const char *why = NULL;
    const int result = h2_client_new(out, io, max_headers, fetch->deadline, &why);
    if (result == 0)
        return 0;
    /* In TLS 1.3 a refusal of our certificate comes after the handshake, and is the real cause. */
    char byte;
    const bool tls_failed = twill_tls_ssl(io) && twill_read(io, &byte, 1, TWILL_NOWAIT) == -EPROTO;
    const int error = tls_failed ? -EPROTO : result;
    return fetch_fail(fetch, error, "cannot start HTTP/2 with %s: %s", fetch->url.authority,
                      why && !tls_failed ? why : twill_tls_error(io, error));
}

int fetch_dial(twill_http_response *fetch, bool offers_h2, struct client_connection **out,
               bool *is_h2)
{
    twill_tls_config *config = NULL;
    char why[WHY_ROOM];
    int result = 0;
    if (fetch->url.is_secure &&
        (result = client_tls(fetch->client, &config, why, sizeof why, fetch->deadline)) < 0)
        return fetch_fail(fetch, result, "cannot set up TLS: %s", why);
    twill_io *io = NULL;
    if ((result = connect_to_origin(fetch, &io)) < 0)
        return result;
    if (config)
        result = secure(fetch, &io, config, offers_h2);
    *is_h2 = offers_h2 && (!config || strcmp(twill_tls_protocol(io), "h2") == 0);
    if (result == 0)
        result = start_http(fetch, io, *is_h2, out);
    if (result < 0)
        client_abandon(io);
    return result;
}
