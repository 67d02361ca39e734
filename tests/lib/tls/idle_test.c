/* The heap that an idle connection holds, beside what OpenSSL needs when it is used directly. */
#include <malloc.h>

#include <openssl/ssl.h>

#include "pair.h"
#include "support/bodies.h"

#define SKIP_IF_SLOWED() SKIP_IF(test_is_slowed(), "the heap is not all the test's")

enum {
    ENDS = 64,        /* clients are even, and each one's server follows it */
    ALLOWANCE = 1536, /* for an end's handle, state, stream and fiber */
    /* As two records of TLS 1.3, it exactly fills a read of the transport. */
    REQUEST_SIZE = 16384 + 512 - 2 * 22,
    REPLY_SIZE = 40000,
};

static char text[REPLY_SIZE];
static twill_io *ends[ENDS];

static int64_t heap_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

/* It does not ask for buffers to be released. */
static SSL_CTX *make_context(int version)
{
    SSL_CTX *const context = SSL_CTX_new(TLS_method());
    CHECK(SSL_CTX_use_certificate_chain_file(context, "good.pem"));
    CHECK(SSL_CTX_use_PrivateKey_file(context, "good.pem", SSL_FILETYPE_PEM));
    CHECK(SSL_CTX_set_max_proto_version(context, version));
    (void)SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

static void link_ends(void)
{
    for (size_t i = 0; i < ENDS; i += 2)
        make_linked_handles(&ends[i], &ends[i + 1]);
}

static void close_ends(void)
{
    for (size_t i = 0; i < ENDS; i++)
        CHECK_OK(twill_close(ends[i]));
}

static void talk_bare(SSL *client, SSL *server)
{
    for (int turn = 0; turn < 3; turn++) {
        (void)SSL_connect(client);
        (void)SSL_accept(server);
    }
    CHECK_EQ(SSL_write(client, text, 1), 1);
    CHECK_EQ(SSL_read(server, text, 1), 1);
    CHECK_EQ(SSL_write(server, text, 1), 1);
    CHECK_EQ(SSL_read(client, text, 1), 1);
    CHECK(SSL_free_buffers(client) && SSL_free_buffers(server));
}

static int64_t cost_of_bare_end(SSL_CTX *context, bool talks)
{
    SSL *ssls[ENDS];
    link_ends();
    const int64_t before = heap_in_use();
    for (size_t i = 0; i < ENDS; i++) {
        const int fd = twill_io_fd(ends[i]);
        ssls[i] = SSL_new(context);
        CHECK(BIO_socket_nbio(fd, 1) && SSL_set_fd(ssls[i], fd));
        if (talks && i % 2)
            talk_bare(ssls[i - 1], ssls[i]);
    }
    const int64_t cost = (heap_in_use() - before) / ENDS;
    for (size_t i = 0; i < ENDS; i++)
        SSL_free(ssls[i]);
    close_ends();
    return cost;
}

/* The client's last act is to read, tickets among the rest. */
static void talk(twill_io *client, twill_io *server)
{
    for (int turn = 0; turn < 3; turn++) {
        (void)twill_tls_handshake(client, TWILL_NOWAIT);
        (void)twill_tls_handshake(server, TWILL_NOWAIT);
    }
    CHECK_EQ(twill_write(client, text, REQUEST_SIZE, TWILL_NOWAIT), REQUEST_SIZE);
    hear_bytes(server, text, REQUEST_SIZE);
    CHECK_EQ(twill_write(server, text, REPLY_SIZE, TWILL_NOWAIT), REPLY_SIZE);
    hear_bytes(client, text, REPLY_SIZE);
}

static int wait_in_a_read(void *io)
{
    return hear_end(io);
}

static int wait_in_a_stream(void *io)
{
    twill_stream *stream = NULL;
    CHECK_OK(twill_stream_new(&stream, io));
    const ssize_t result = twill_stream_read(stream, &(char){0}, 1, TWILL_FOREVER);
    twill_stream_free(stream);
    return (int)result;
}

static int return_status(void *unused, int status)
{
    (void)unused;
    return status;
}

static int wait_with_no_stack(void *io)
{
    return twill_continue_when_readable(io, return_status, NULL, TWILL_FOREVER);
}

/* Ends that do not talk are all servers, so that each hears nothing. */
static int64_t cost_of_end(SSL_CTX *context, bool talks, twill_fn wait)
{
    twill_tls_config *config = NULL;
    CHECK_OK(twill_tls_config_new(&config, TWILL_TLS_OPTIONS(.ssl_ctx = context, .insecure = 1),
                                  NULL, 0));
    twill_fiber *waiters[ENDS];
    link_ends();
    const int64_t before = heap_in_use();
    for (size_t i = 0; i < ENDS; i++) {
        CHECK_OK(talks && i % 2 == 0 ? twill_tls_client(&ends[i], ends[i], config, NULL)
                                     : twill_tls_server(&ends[i], ends[i], config));
        if (talks && i % 2)
            talk(ends[i - 1], ends[i]);
    }
    for (size_t i = 0; i < ENDS; i++)
        waiters[i] = must_spawn(wait, ends[i]);
    let_others_block();
    const int64_t cost = (heap_in_use() - before) / ENDS;
    for (size_t i = 0; i < ENDS; i++) {
        twill_cancel(waiters[i]);
        CHECK_EQ(must_join(waiters[i]), -ECANCELED);
    }
    close_ends();
    twill_tls_config_free(config);
    return cost;
}

static void compare(int version, bool talks)
{
    static const struct {
        const char *name;
        twill_fn wait;
    } ways[] = {{"in a read", wait_in_a_read},
                {"in a stream", wait_in_a_stream},
                {"with no stack", wait_with_no_stack}};
    SSL_CTX *const context = make_context(version);
    /* The first use fills caches, both OpenSSL's and the runtime's. */
    (void)cost_of_end(context, talks, wait_in_a_read);
    const int64_t bare = cost_of_bare_end(context, talks);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        test_set_detail(ways[i].name);
        const int64_t cost = cost_of_end(context, talks, ways[i].wait);
        CHECK_LE(cost, bare + ALLOWANCE);
    }
    SSL_CTX_free(context);
}

static void an_idle_connection_costs_little_more_than_its_ssl(void)
{
    SKIP_IF_SLOWED();
    compare(TLS1_3_VERSION, true);
    compare(TLS1_2_VERSION, true);
}

static void a_client_that_has_said_nothing_costs_a_server_no_buffer(void)
{
    SKIP_IF_SLOWED();
    compare(TLS1_3_VERSION, false);
}

int main(void)
{
    const struct test tests[] = {
        TEST_WITHOUT_SPARES(an_idle_connection_costs_little_more_than_its_ssl, 1),
        TEST_WITHOUT_SPARES(a_client_that_has_said_nothing_costs_a_server_no_buffer, 1),
    };
    certificates_make();
    const int status = RUN_TESTS(tests);
    certificates_remove();
    return status;
}
