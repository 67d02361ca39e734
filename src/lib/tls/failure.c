#include "lib/tls/failure.h"

#include <stdio.h>
#include <string.h>

#include "lib/tls/errors.h"

int failure_set(struct engine *engine, int error, const char *what, const char *why)
{
    if (!engine->failure) {
        const size_t size = strlen(what) + strlen(why) + sizeof ": ";
        engine->cause = malloc(size);
        if (engine->cause)
            snprintf(engine->cause, size, "%s: %s", what, why);
        engine->failure = error;
    }
    return engine->failure;
}

int failure_of_memory(struct engine *engine)
{
    return failure_set(engine, -ENOMEM, "TLS failed", "out of memory");
}

static bool is_ssl_reason(unsigned long error, int reason)
{
    return ERR_GET_LIB(error) == ERR_LIB_SSL && ERR_GET_REASON(error) == reason;
}

/* An alert is one byte. Above those lie the reasons that all of OpenSSL's libraries share. */
static bool is_peers_alert(unsigned long error)
{
    const int alert = ERR_GET_REASON(error) - SSL_AD_REASON_OFFSET;
    return ERR_GET_LIB(error) == ERR_LIB_SSL && alert >= 0 && alert <= UINT8_MAX;
}

/* The first of libssl's own errors, or else the last. Those after it only say where it was met. */
static unsigned long take_cause(bool *lacked_memory)
{
    unsigned long error = 0;
    do {
        error = ERR_get_error();
        *lacked_memory |= ERR_GET_REASON(error) == ERR_R_MALLOC_FAILURE;
    } while (ERR_GET_LIB(error) != ERR_LIB_SSL && ERR_peek_error() != 0);
    return error;
}

int failure_as_queued(struct engine *engine)
{
    bool lacked_memory = engine->wire.lacked_memory;
    const unsigned long error = take_cause(&lacked_memory);
    if (is_ssl_reason(error, SSL_R_CERTIFICATE_VERIFY_FAILED))
        return failure_set(engine, -EKEYREJECTED, "the peer's certificate was refused",
                           X509_verify_cert_error_string(SSL_get_verify_result(engine->ssl)));
    if (is_ssl_reason(error, SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE))
        return failure_set(engine, -EKEYREJECTED, "the peer was refused", "it sent no certificate");
    if (is_ssl_reason(error, SSL_R_UNEXPECTED_EOF_WHILE_READING))
        return failure_set(engine, -ECONNABORTED, "the connection was cut short",
                           engine->established ? "the peer sent no close_notify"
                                               : "the peer left during the handshake");
    if (lacked_memory)
        return failure_of_memory(engine);
    return failure_set(engine, -EPROTO, is_peers_alert(error) ? "the peer gave up" : "TLS failed",
                       openssl_reason(error));
}

int failure_explain(struct engine *engine, int returned)
{
    switch (SSL_get_error(engine->ssl, returned)) {
    case SSL_ERROR_WANT_READ:
        return ENGINE_WANTS_INPUT;
    case SSL_ERROR_ZERO_RETURN:
        return 0;
    case SSL_ERROR_SSL:
    case SSL_ERROR_SYSCALL:
        return failure_as_queued(engine);
    default:
        return failure_set(engine, -EPROTO, "TLS failed",
                           "a callback asked to be called again later");
    }
}
