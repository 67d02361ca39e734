/* Static files come from a simulated host's disk, and their dates from its clock. */
#include <string.h>

#include <twill/http.h>

#include "support/fibers.h"

#define REQUEST "GET /big.txt HTTP/1.1\r\nHost: web\r\nConnection: close\r\n\r\n"

/* Outside a simulation, that much would go by sendfile. */
enum { FILE_BYTES = 40000 };

struct answer {
    char text[FILE_BYTES + 1000];
};

static int serve(void *unused)
{
    (void)unused;
    static char bytes[FILE_BYTES];
    twill_http_server *server;
    twill_io *listener;
    CHECK_OK(twill_listen(&listener, ":80"));
    CHECK_OK(twill_http_server_new(&server, NULL));
    CHECK_EQ(twill_http_route_files(server, "/", "www", NULL), -ENOENT);
    CHECK_OK(twill_mkdir("www", 0755, TWILL_FOREVER));
    CHECK_OK(twill_replace_file("www/big.txt", memset(bytes, 'x', sizeof bytes), sizeof bytes, 0644,
                                TWILL_FOREVER));
    CHECK_OK(twill_http_route_files(server, "/", "www", NULL));
    return twill_http_serve(server, listener, NULL);
}

static int fetch(void *arg)
{
    struct answer *const answer = memset(arg, 0, sizeof *answer);
    twill_io *io;
    CHECK_OK(twill_host_start(NULL, "web", serve, NULL, NULL));
    CHECK_OK(twill_sleep(5 * TWILL_SEC));
    CHECK_OK(twill_connect(&io, "web:80", TWILL_FOREVER));
    CHECK_EQ(twill_write(io, REQUEST, strlen(REQUEST), TWILL_FOREVER), strlen(REQUEST));
    size_t size = 0;
    for (ssize_t count = 1; count > 0; size += (size_t)count) {
        count = twill_read(io, answer->text + size, sizeof answer->text - 1 - size, TWILL_FOREVER);
        CHECK_GE(count, 0);
    }
    return twill_close(io);
}

static void a_seed_gives_the_same_response_to_the_byte(void)
{
    static struct answer first;
    static struct answer second;
    for (uint64_t seed = 0; seed < 10; seed++) {
        CHECK_OK(twill_simulate(fetch, &first, seed));
        CHECK_OK(twill_simulate(fetch, &second, seed));
        CHECK_EQ(strcmp(first.text, second.text), 0);
        CHECK_CONTAINS(first.text, "Date: Tue, 01 Jan 2030 00:00:05 GMT");
        CHECK_CONTAINS(first.text, "Last-Modified: Tue, 01 Jan 2030 00:00:00 GMT");
        CHECK_EQ(strspn(strstr(first.text, "\r\n\r\n") + 4, "x"), FILE_BYTES);
    }
}

int main(void)
{
    const struct test tests[] = {TEST(a_seed_gives_the_same_response_to_the_byte)};
    return RUN_TESTS(tests);
}
