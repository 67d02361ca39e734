#include "lib/tls/engine.h"

#include <string.h>

#include <openssl/x509v3.h>

#include "lib/tls/errors.h"
#include "lib/tls/failure.h"

#define MAX_NAME_LENGTH 253

static int enter(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    return openssl_enter();
}

static bool has_input(const struct engine *engine)
{
    return engine->wire.input.first || SSL_has_pending(engine->ssl);
}

/*
 * SSL_MODE_RELEASE_BUFFERS misses the buffers that a handshake, a ticket or a key update leaves.
 *
 * Before 3.0.14, SSL_free_buffers frees one that holds unread text or a record's header
 * (CVE-2024-4741), so those are ruled out here. From 3.2, SSL_OP_CLEANSE_PLAINTEXT has it wipe a
 * buffer that is gone.
 */
static void release_buffers(SSL *ssl)
{
    const bool is_wanted = (SSL_get_mode(ssl) & SSL_MODE_RELEASE_BUFFERS) &&
                           !(SSL_get_options(ssl) & SSL_OP_CLEANSE_PLAINTEXT);
    const bool is_between_records =
        !SSL_has_pending(ssl) && strcmp(SSL_rstate_string(ssl), "RH") == 0;
    if (is_wanted && is_between_records && SSL_is_init_finished(ssl))
        (void)SSL_free_buffers(ssl);
}

/* Returns `result`, for the caller to pass on. */
static int leave(struct engine *engine, int saved_errno, int result)
{
    SSL *const ssl = engine->ssl;
    engine->peer_has_ended = (SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN) != 0;
    const bool has_ended = engine->failure || engine->peer_has_ended;
    /* OpenSSL's "pending" includes part of a record, which is no use until more has come. */
    engine->readable = has_ended || (has_input(engine) && !SSL_want_read(ssl));
    engine->output = engine->wire.output.length;
    block_free(engine->wire.spare);
    engine->wire.spare = NULL;
    if (!engine->wire.input.first)
        release_buffers(ssl);
    openssl_leave(saved_errno);
    pthread_mutex_unlock(&engine->lock);
    return result;
}

static int expect_host(SSL *ssl, const char *host)
{
    X509_VERIFY_PARAM *const checks = SSL_get0_param(ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(checks, host) == 1)
        return 0; /* RFC 6066 allows no address in SNI */
    size_t length = strlen(host);
    if (length > 0 && host[length - 1] == '.')
        length--;
    /* To OpenSSL an empty name means any, and one that starts with a dot any subdomain. */
    if (length == 0 || length > MAX_NAME_LENGTH || host[0] == '.' || strpbrk(host, ":/[ "))
        return -EINVAL;
    char name[MAX_NAME_LENGTH + 1];
    memcpy(name, host, length);
    name[length] = '\0';
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (X509_VERIFY_PARAM_set1_host(checks, name, length) != 1)
        return ERR_GET_REASON(ERR_peek_last_error()) == ERR_R_MALLOC_FAILURE ? -ENOMEM : -EINVAL;
    return SSL_set_tlsext_host_name(ssl, name) == 1 ? 0 : -ENOMEM;
}

static int become_client(SSL *ssl, const twill_tls_config *config, const char *host)
{
    SSL_set_connect_state(ssl);
    SSL_set_verify(ssl, config->insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                   SSL_get_verify_callback(ssl));
    if (config->protocols_size > 0 &&
        SSL_set_alpn_protos(ssl, config->protocols, config->protocols_size) != 0)
        return -ENOMEM;
    if (!host)
        return config->insecure ? 0 : -EINVAL;
    return expect_host(ssl, host);
}

static int make_ssl(struct engine *engine, bool is_client, const char *host)
{
    SSL *const ssl = engine->ssl = SSL_new(engine->config->context);
    if (!ssl || wire_attach(&engine->wire, ssl) < 0)
        return -ENOMEM;
    /* Renegotiation would make a write wait for an answer, behind data that nobody may read. */
    (void)SSL_set_options(ssl, SSL_OP_NO_RENEGOTIATION);
    /* So that ENGINE_WANTS_INPUT always means that the input is used up. */
    (void)SSL_set_mode(ssl, SSL_MODE_AUTO_RETRY);
    /* Set here, it holds for the caller's own context too, and does not change that. */
    (void)SSL_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
    if (is_client)
        return become_client(ssl, engine->config, host);
    SSL_set_accept_state(ssl);
    return engine->config->can_serve ? 0 : -EINVAL;
}

int engine_init(struct engine *engine, twill_tls_config *config, bool is_client, const char *host)
{
    *engine =
        (struct engine){.lock = PTHREAD_MUTEX_INITIALIZER, .config = config, .readable = is_client};
    atomic_fetch_add(&config->references, 1);
    const int saved = openssl_enter();
    const int result = make_ssl(engine, is_client, host);
    openssl_leave(saved);
    return result;
}

void engine_destroy(struct engine *engine)
{
    const int saved = openssl_enter();
    wire_detach(&engine->wire, engine->ssl);
    SSL_free(engine->ssl);
    free(engine->protocol);
    free(engine->cause);
    openssl_leave(saved);
    pthread_mutex_destroy(&engine->lock);
    tls_config_release(engine->config);
}

static void note_answer(struct engine *engine)
{
    const size_t output = engine->wire.output.length;
    if (output > engine->output) {
        engine->output = output; /* first, for whoever sees the flag */
        engine->has_answer = true;
    }
}

/* OpenSSL allocates its buffers before it finds that there is nothing to read. */
static bool has_nothing_to_read(const struct engine *engine)
{
    return !has_input(engine) && !engine->wire.has_ended && !engine->peer_has_ended;
}

static int handshake(struct engine *engine)
{
    if (SSL_is_server(engine->ssl) && SSL_in_before(engine->ssl) && has_nothing_to_read(engine))
        return ENGINE_WANTS_INPUT;
    const int returned = SSL_do_handshake(engine->ssl);
    note_answer(engine);
    if (returned != 1) {
        const int result = failure_explain(engine, returned);
        return result < 0 ? result
                          : failure_set(engine, -ECONNABORTED, "the connection was cut short",
                                        "the peer left during the handshake");
    }
    const unsigned char *protocol = NULL;
    unsigned size = 0;
    SSL_get0_alpn_selected(engine->ssl, &protocol, &size);
    if (size > 0 && !(engine->protocol = strndup((const char *)protocol, size)))
        return failure_of_memory(engine);
    engine->awaits_tickets = !SSL_is_server(engine->ssl) &&
                             SSL_version(engine->ssl) >= TLS1_3_VERSION && !has_input(engine);
    engine->established = true;
    return 0;
}

int engine_handshake(struct engine *engine)
{
    const int saved = enter(engine);
    const int failure = engine->failure;
    return leave(engine, saved, failure || engine->established ? failure : handshake(engine));
}

static int clamp(size_t n)
{
    return (int)(n < RECORD_TEXT_SIZE ? n : RECORD_TEXT_SIZE);
}

static ssize_t get_text(struct engine *engine, int (*get)(SSL *, void *, int), void *buf, size_t n)
{
    const int saved = enter(engine);
    if (engine->failure)
        return leave(engine, saved, engine->failure);
    if (!SSL_in_init(engine->ssl) && has_nothing_to_read(engine))
        return leave(engine, saved, ENGINE_WANTS_INPUT);
    const int got = get(engine->ssl, buf, clamp(n));
    note_answer(engine);
    return leave(engine, saved, got > 0 ? got : failure_explain(engine, got));
}

ssize_t engine_read(struct engine *engine, void *buf, size_t n)
{
    return get_text(engine, SSL_read, buf, n);
}

ssize_t engine_peek(struct engine *engine, void *buf, size_t n)
{
    return get_text(engine, SSL_peek, buf, n);
}

static bool has_sent_end(const struct engine *engine)
{
    return (SSL_get_shutdown(engine->ssl) & SSL_SENT_SHUTDOWN) != 0;
}

/*
 * OpenSSL cannot take back a record that finds no room, so the room comes first. It fits the text,
 * as many short replies may wait to be sent at once. The quarter is for the smallest of records.
 */
static bool reserve_output(struct engine *engine, size_t text_size)
{
    const size_t size = text_size + text_size / 4 + RECORD_OVERHEAD;
    if (!engine->wire.spare)
        engine->wire.spare = block_new(size < RECORD_SIZE ? size : RECORD_SIZE);
    return engine->wire.spare != NULL;
}

ssize_t engine_write(struct engine *engine, const void *buf, size_t n)
{
    const int saved = enter(engine);
    if (engine->failure || has_sent_end(engine))
        return leave(engine, saved, engine->failure ? engine->failure : -EPIPE);
    if (!reserve_output(engine, (size_t)clamp(n)))
        return leave(engine, saved, -ENOMEM);
    const int put = SSL_write(engine->ssl, buf, clamp(n));
    if (put > 0)
        engine->text_end = engine->taken + (int64_t)engine->wire.output.length;
    const int result = put > 0 ? put : failure_explain(engine, put);
    return leave(engine, saved, result == 0 ? -EPIPE : result);
}

static int shut_down(struct engine *engine)
{
    /* SSL_shutdown fails in the middle of a ticket or a key update, where SSL_write would wait. */
    const int returned = SSL_in_init(engine->ssl) ? SSL_do_handshake(engine->ssl) : 1;
    if (returned != 1) {
        const int result = failure_explain(engine, returned);
        return result == 0 ? -EPIPE : result;
    }
    return SSL_shutdown(engine->ssl) < 0 ? failure_as_queued(engine) : 0;
}

int engine_shutdown(struct engine *engine)
{
    const int saved = enter(engine);
    if (engine->failure || has_sent_end(engine))
        return leave(engine, saved, engine->failure);
    return leave(engine, saved, reserve_output(engine, 0) ? shut_down(engine) : -ENOMEM);
}

void engine_give_input(struct engine *engine, struct block *block)
{
    pthread_mutex_lock(&engine->lock);
    engine->awaits_tickets = false;
    if (block)
        block_queue_push(&engine->wire.input, block);
    else
        engine->wire.has_ended = true;
    pthread_mutex_unlock(&engine->lock);
}

struct block *engine_take_output(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    struct block *const block = block_queue_pop(&engine->wire.output);
    engine->taken += block ? (int64_t)block_length(block) : 0;
    engine->output = engine->wire.output.length;
    pthread_mutex_unlock(&engine->lock);
    return block;
}

void engine_lend(struct engine *engine, struct block *block)
{
    pthread_mutex_lock(&engine->lock);
    engine->wire.spare = block;
    pthread_mutex_unlock(&engine->lock);
}
