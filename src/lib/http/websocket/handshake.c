#include "lib/http/websocket/handshake.h"

#include <errno.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <string.h>

#include "lib/http/fields.h"

int ws_make_key(char *key)
{
    unsigned char nonce[16];
    if (RAND_bytes(nonce, sizeof nonce) != 1)
        return -EIO;
    (void)EVP_EncodeBlock((unsigned char *)key, nonce, sizeof nonce);
    return 0;
}

bool ws_key_is_valid(const char *key)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    return strspn(key, digits) == WS_KEY_LENGTH - 2 && strcmp(key + WS_KEY_LENGTH - 2, "==") == 0;
}

int ws_make_proof(const char *key, char *proof)
{
    static const char suffix[] = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    unsigned char text[WS_KEY_LENGTH + sizeof suffix];
    unsigned char digest[SHA_DIGEST_LENGTH];
    memcpy(text, key, WS_KEY_LENGTH);
    memcpy(text + WS_KEY_LENGTH, suffix, sizeof suffix);
    if (!SHA1(text, sizeof text - 1, digest))
        return -ENOMEM;
    (void)EVP_EncodeBlock((unsigned char *)proof, digest, sizeof digest);
    return 0;
}

bool ws_lists_protocol(const char *list, const char *name, size_t size)
{
    size_t listed_size = 0;
    for (const char *listed; (listed = list_next(&list, &listed_size));)
        if (listed_size == size && memcmp(listed, name, size) == 0)
            return true;
    return false;
}

/* Returns the size of the host in "host" or "host:port", and sets *port if there is one. */
static size_t split_port(const char *authority, const char **port)
{
    const char *const colon = strrchr(authority, ':');
    if (!colon || strchr(colon, ']'))
        return strlen(authority);
    *port = colon + 1;
    return (size_t)(colon - authority);
}

bool ws_is_same_origin(const char *origin, const char *host, bool is_tls)
{
    const char *const scheme_end = strstr(origin, "://");
    if (!scheme_end)
        return false;
    const bool is_https = span_is(origin, (size_t)(scheme_end - origin), "https");
    if (!is_https && !span_is(origin, (size_t)(scheme_end - origin), "http"))
        return false;
    const char *const authority = scheme_end + strlen("://");
    const char *origin_port = is_https ? "443" : "80";
    /* Without TLS here, a proxy in front may still have had it. */
    const char *host_port = is_tls ? "443" : origin_port;
    const size_t size = split_port(authority, &origin_port);
    if (size == 0 || split_port(host, &host_port) != size || strcmp(origin_port, host_port) != 0)
        return false;
    for (size_t i = 0; i < size; i++)
        if (ascii_lower(authority[i]) != ascii_lower(host[i]))
            return false;
    return true;
}
