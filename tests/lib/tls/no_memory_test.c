/* The add-on's own allocations, or OpenSSL's, are refused. */
#include <stdlib.h>

#include <openssl/ssl.h>

#include "pair.h"

enum { UNLIMITED = -1 };

static atomic_long allowed = UNLIMITED; /* how many more of the add-on's succeed */
static atomic_bool refuses_openssl;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes the names */
void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);

void *__wrap_malloc(size_t size)
{
    if (allowed == 0)
        return NULL;
    if (allowed > 0)
        allowed--;
    return __real_malloc(size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void *allocate_for_openssl(size_t size, const char *file, int line)
{
    (void)file, (void)line;
    return refuses_openssl ? NULL : __real_malloc(size);
}

static void *resize_for_openssl(void *block, size_t size, const char *file, int line)
{
    (void)file, (void)line;
    return refuses_openssl ? NULL : realloc(block, size);
}

static void free_for_openssl(void *block, const char *file, int line)
{
    (void)file, (void)line;
    free(block);
}

static struct pair connected(void)
{
    const struct pair pair = pair_connect(TRUSTING(), "good.test", SERVING("good.pem"));
    CHECK_OK(pair.client_result | pair.server_result);
    return pair;
}

static void a_call_that_gets_no_block_can_be_made_again(void)
{
    const struct pair pair = connected();
    say(pair.client, "first");
    allowed = 0;
    CHECK_EQ(hear_end(pair.server), -ENOMEM);
    CHECK_EQ(twill_await_input(pair.server, TWILL_NOWAIT), -ENOMEM);
    CHECK_EQ(twill_write(pair.client, "lost", 4, TWILL_FOREVER), -ENOMEM);
    CHECK_EQ(twill_shutdown(pair.client, SHUT_WR, TWILL_FOREVER), -ENOMEM);
    allowed = UNLIMITED;
    hear(pair.server, "first");
    pair_check_and_close(&pair);
}

static void a_close_with_no_block_discards_input_and_ends_cleanly(void)
{
    const struct pair pair = connected();
    say_sequence(pair.server, 30000);
    say(pair.client, "last");
    allowed = 0;
    CHECK_OK(twill_close(pair.client));
    allowed = UNLIMITED;
    hear(pair.server, "last");
    CHECK_OK(hear_end(pair.server));
    CHECK_OK(twill_read(pair.below_server, &(char){0}, 1, TWILL_NOWAIT)); /* and not a reset */
    CHECK_OK(twill_close(pair.server));
}

static void a_handshake_that_runs_out_at_any_point_says_so(void)
{
    for (long limit = 0, result = -ENOMEM; result < 0; limit++) {
        const struct pair pair = pair_new(TRUSTING(), "good.test", SERVING("good.pem"));
        allowed = limit;
        result = 0;
        for (int turn = 0; turn < 4 && (result == 0 || result == -ETIMEDOUT); turn++)
            result = twill_tls_handshake(turn % 2 ? pair.server : pair.client, TWILL_NOWAIT);
        CHECK(result == -ENOMEM || (result == 0 && limit > 0));
        CHECK_CONTAINS(twill_tls_error(pair.client, -ENOMEM), "memory");
        pair_close(&pair);
        allowed = UNLIMITED;
    }
}

static void openssls_lack_of_memory_lasts_but_spares_an_idle_connection(void)
{
    const struct pair pair = connected();
    refuses_openssl = true;
    CHECK_EQ(twill_read(pair.server, &(char){0}, 1, TWILL_NOWAIT), -ETIMEDOUT);
    refuses_openssl = false;
    say(pair.client, "ab");
    hear(pair.server, "ab");
    say(pair.client, "c");
    refuses_openssl = true;
    CHECK_EQ(hear_end(pair.server), -ENOMEM);
    refuses_openssl = false;
    check_failure(pair.server, hear_end(pair.server), -ENOMEM, "out of memory");
    pair_close(&pair);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_call_that_gets_no_block_can_be_made_again, 1),
        FIBER_TEST(a_close_with_no_block_discards_input_and_ends_cleanly, 1),
        FIBER_TEST(a_handshake_that_runs_out_at_any_point_says_so, 1),
        FIBER_TEST(openssls_lack_of_memory_lasts_but_spares_an_idle_connection, 1),
    };
    CHECK(CRYPTO_set_mem_functions(allocate_for_openssl, resize_for_openssl, free_for_openssl));
    certificates_make();
    const int status = RUN_TESTS(tests);
    certificates_remove();
    return status;
}
