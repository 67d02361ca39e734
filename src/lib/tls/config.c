#include "lib/tls/config.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <twill/blocking.h>
#include <twill/hosts.h>
#include <twill/locks.h>
#include <twill/simulate.h>

#include "lib/tls/errors.h"
#include "lib/tls/thread.h"

struct job {
    twill_tls_options options;
    twill_tls_config *config;
    char *why;
    size_t why_size;
    twill_waitgroup is_done;
    int result;
};

static int refuse(const struct job *job, int error, const char *why)
{
    snprintf(job->why, job->why_size, "%s", why);
    return error;
}

static int refuse_file(const struct job *job, const char *what, const char *path)
{
    const unsigned long error = ERR_peek_error();
    snprintf(job->why, job->why_size, "cannot use the %s in %s: %s", what, path,
             openssl_reason(error));
    return ERR_SYSTEM_ERROR(error) ? -ERR_GET_REASON(error) : -EINVAL;
}

static bool encode_protocols(twill_tls_config *config, const char *list)
{
    for (;;) {
        const size_t length = strcspn(list, ", ");
        if (length == 0 || length > UINT8_MAX || list[length] == ' ' ||
            config->protocols_size + 1 + length > MAX_PROTOCOLS_SIZE)
            return false;
        config->protocols[config->protocols_size] = (unsigned char)length;
        memcpy(&config->protocols[config->protocols_size + 1], list, length);
        config->protocols_size += 1 + (unsigned)length;
        if (list[length] == '\0')
            return true;
        list += length + 1;
    }
}

/* RFC 7301: the server's order decides, and having no protocol in common is fatal. */
static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *size,
                           const unsigned char *offered, unsigned offered_size, void *arg)
{
    (void)ssl;
    const twill_tls_config *const config = arg;
    unsigned char *match = NULL;
    if (SSL_select_next_proto(&match, size, config->protocols, config->protocols_size, offered,
                              offered_size) != OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    *chosen = match;
    return SSL_TLSEXT_ERR_OK;
}

/* Without this, OpenSSL would ask at the terminal. */
/* NOLINTNEXTLINE(readability-non-const-parameter): OpenSSL fixes the type */
static int give_no_password(char *password, int size, int writing, void *arg)
{
    (void)password, (void)size, (void)writing, (void)arg;
    return -1;
}

static int load_identity(const struct job *job, SSL_CTX *context)
{
    const char *const certificate = job->options.certificate_file;
    const char *const key = job->options.key_file ? job->options.key_file : certificate;
    if (!certificate)
        return key ? refuse(job, -EINVAL, "key_file needs a certificate_file") : 0;
    SSL_CTX_set_default_passwd_cb(context, give_no_password);
    if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
        return refuse_file(job, "certificate", certificate);
    if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return refuse_file(job, "key", key);
    return 0;
}

static int load_trust(const struct job *job, SSL_CTX *context)
{
    const char *const path = job->options.trust_file;
    if (!path)
        return SSL_CTX_set_default_verify_paths(context) == 1
                   ? 0
                   : refuse_file(job, "authorities", "the system's store");
    if (SSL_CTX_load_verify_file(context, path) != 1)
        return refuse_file(job, "authorities", path);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    /* A server that verifies clients fails every resumed handshake unless it has one of these. */
    static const unsigned char id[] = "twill";
    (void)SSL_CTX_set_session_id_context(context, id, sizeof id);
    return 0;
}

static int make_context(const struct job *job)
{
    twill_tls_config *const config = job->config;
    if (job->options.protocols && !encode_protocols(config, job->options.protocols))
        return refuse(job, -EINVAL,
                      "protocols must be names of 1 to 255 bytes between commas, without spaces, "
                      "and under 1 KiB in all");
    SSL_CTX *const context = config->context = SSL_CTX_new(TLS_method());
    if (!context)
        return refuse(job, -ENOMEM, openssl_reason(ERR_peek_error()));
    /* The system's policy may ask for more. */
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        (void)SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    if (config->protocols_size > 0)
        SSL_CTX_set_alpn_select_cb(context, choose_protocol, config);
    const int result = load_identity(job, context);
    return result < 0 ? result : load_trust(job, context);
}

static int share_context(const struct job *job)
{
    const twill_tls_options *const options = &job->options;
    if (options->certificate_file || options->key_file || options->trust_file || options->protocols)
        return refuse(job, -EINVAL, "with ssl_ctx, set files and protocols on that context");
    (void)SSL_CTX_up_ref(options->ssl_ctx);
    job->config->context = options->ssl_ctx;
    return 0;
}

static void discard(void *config)
{
    tls_config_release(config);
}

static int build(void *arg)
{
    struct job *const job = arg;
    const twill_tls_options *const options = &job->options;
    const int saved = openssl_enter();
    int result = 0;
    if ((job->config = calloc(1, sizeof *job->config))) {
        atomic_init(&job->config->references, 1);
        twill_simulation_track(job->config, discard);
        job->config->insecure = options->insecure != 0;
        job->config->can_serve = options->ssl_ctx || options->certificate_file;
        result = options->ssl_ctx ? share_context(job) : make_context(job);
    }
    openssl_leave(saved);
    return job->config ? result : -ENOMEM;
}

static void *build_and_tell(void *arg)
{
    struct job *const job = arg;
    job->result = build(job);
    OPENSSL_thread_stop();
    twill_waitgroup_done(&job->is_done);
    return NULL;
}

/* OpenSSL reads the files with calls that block. */
static int build_off_the_worker(struct job *job)
{
    if (twill_host_self())
        return twill_blocking(build, job);
    twill_waitgroup_add(&job->is_done, 1);
    const int error = tls_thread_start(build_and_tell, job);
    if (error)
        return error;
    (void)twill_waitgroup_wait(&job->is_done, TWILL_FOREVER);
    return job->result;
}

int twill_tls_config_new(twill_tls_config **out, const twill_tls_options *options, char *why,
                         size_t why_size)
{
    struct job job = {.why = why, .why_size = why ? why_size : 0};
    if (why && why_size > 0)
        why[0] = '\0';
    if (!out || (options && options->size != sizeof *options))
        return refuse(&job, -EINVAL, "out is NULL, or the options have the wrong size");
    if (options)
        job.options = *options;
    const int result = twill_runtime_self() ? build_off_the_worker(&job) : build(&job);
    if (result == 0) {
        *out = job.config;
        return 0;
    }
    twill_tls_config_free(job.config);
    const bool unexplained = why && why_size > 0 && why[0] == '\0';
    return unexplained ? refuse(&job, result, twill_strerror(result)) : result;
}

void twill_tls_config_free(twill_tls_config *config)
{
    (void)twill_simulation_untrack(config);
    tls_config_release(config);
}

void tls_config_release(twill_tls_config *config)
{
    if (!config || atomic_fetch_sub(&config->references, 1) != 1)
        return;
    const int saved = openssl_enter();
    SSL_CTX_free(config->context);
    free(config);
    openssl_leave(saved);
}
