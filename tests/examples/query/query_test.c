#include "examples/postgres.h"
#include "query/pool.h"

static struct pool *pool;

/* Returns the one number that the statement selects, or the error of pool_query. */
static int ask(void *sql)
{
    PGresult *rows = NULL;
    int result = pool_query(pool, sql, &rows, TWILL_FOREVER);
    if (result == 0) {
        CHECK_TEXT(PQresultErrorMessage(rows), "");
        result = (int)strtol(PQgetvalue(rows, 0, 0), NULL, 10);
        PQclear(rows);
    }
    return result;
}

static void many_fibers_share_a_few_connections(void)
{
    NEED_POSTGRES();
    CHECK_OK(pool_new(&pool, postgres.conninfo, 3));
    static char statements[200][32];
    twill_fiber *fibers[COUNT_OF(statements)];
    for (int i = 0; i < (int)COUNT_OF(fibers); i++) {
        sprintf(statements[i], "select %d * 2", i);
        fibers[i] = must_spawn(ask, statements[i]);
    }
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_EQ(must_join(fibers[i]), 2 * i);
    CHECK_EQ(ask("select count(*) from pg_stat_activity where backend_type = 'client backend'"), 3);

    static char large[3000100];
    sprintf(large, "select length('%3000000s')", "");
    CHECK_EQ(ask(large), 3000000);
    pool_free(pool);
}

static void cancelling_a_fiber_stops_its_query_in_the_server(void)
{
    NEED_POSTGRES();
    CHECK_OK(pool_new(&pool, postgres.conninfo, 3));
    twill_fiber *fibers[2];
    for (size_t i = 0; i < 2; i++)
        fibers[i] = must_spawn(ask, "select pg_sleep(3600)");
    POLL_UNTIL(ask(SLEEPERS) == 2);
    for (size_t i = 0; i < 2; i++) {
        twill_cancel(fibers[i]);
        CHECK_EQ(must_join(fibers[i]), -ECANCELED);
        CHECK_EQ(ask(SLEEPERS), 1 - i);
    }
    PGresult *rows = NULL;
    CHECK_EQ(pool_query(pool, "select pg_sleep(3600)", &rows, twill_after(20 * TWILL_MS)),
             -ETIMEDOUT);
    CHECK_EQ(ask(SLEEPERS), 0);
    pool_free(pool);
}

static void a_broken_connection_is_reported_and_replaced(void)
{
    NEED_POSTGRES();
    CHECK_OK(pool_new(&pool, postgres.conninfo, 1));
    PGresult *rows = NULL;
    CHECK_OK(pool_query(pool, "select pg_terminate_backend(pg_backend_pid()), pg_sleep(3600)",
                        &rows, TWILL_FOREVER));
    CHECK_EQ(PQresultStatus(rows), PGRES_FATAL_ERROR);
    PQclear(rows);
    CHECK_EQ(pool_query(pool, "copy (select 1) to stdout", &rows, TWILL_FOREVER), -ENOTSUP);
    CHECK_EQ(ask("select 7"), 7);
    pool_free(pool);
}

static void the_program_prints_rows_and_a_failure_cancels_the_rest(void)
{
    NEED_POSTGRES();
    struct program query;
    program_start(&query, "'%s/query' '%s' \"select 1, null, 'a' || chr(9)\"", TWILL_EXAMPLES_DIR,
                  postgres.conninfo);
    CHECK_TEXT(program_finish(&query, 0), "1\t\\N\ta\\t\n");
    program_start(&query, "'%s/query' '%s' 'select pg_sleep(3600)' 'select 1/0'",
                  TWILL_EXAMPLES_DIR, postgres.conninfo);
    CHECK_CONTAINS(program_finish(&query, 1), "division by zero");
    CHECK_CONTAINS(query.rest, "pg_sleep(3600): Operation canceled");
    program_start(&query, "'%s/query' '%s dbname=missing' 'select 1'", TWILL_EXAMPLES_DIR,
                  postgres.conninfo);
    CHECK_CONTAINS(program_finish(&query, 1), "database \"missing\" does not exist");
}

/* A listener that accepts nobody: the kernel takes the connection, and nothing answers. */
static void connect_timeout_ends_the_wait_for_a_silent_server(void)
{
    SKIP_UNDER_QEMU();
    char address[TWILL_ADDRESS_SIZE];
    twill_io *const silent = listen_on_loopback(address);
    char plain[128];
    snprintf(plain, sizeof plain, "host=127.0.0.1 port=%s gssencmode=disable", port_in(address));
    const twill_time start = twill_now();
    struct program given;
    struct program inherited;
    program_start(&given, "'%s/query' '%s connect_timeout=2' 'select 1'", TWILL_EXAMPLES_DIR,
                  plain);
    program_start(&inherited, "env PGCONNECT_TIMEOUT=2 '%s/query' '%s' 'select 1'",
                  TWILL_EXAMPLES_DIR, plain);
    CHECK_CONTAINS(program_finish(&given, 1), "timeout expired");
    CHECK_GE(twill_now() - start, 2 * TWILL_SEC);
    CHECK_CONTAINS(program_finish(&inherited, 1), "timeout expired");
    program_start(&given, "'%s/query' '%s connect_timeout=2s' 'select 1'", TWILL_EXAMPLES_DIR,
                  plain);
    CHECK_CONTAINS(program_finish(&given, 1), "invalid integer value \"2s\"");

    snprintf(strchr(plain, 0), 32, " connect_timeout=3600");
    PGresult *rows = NULL;
    CHECK_OK(pool_new(&pool, plain, 1));
    CHECK_EQ(pool_query(pool, "select 1", &rows, twill_after(10 * TWILL_MS)), -ETIMEDOUT);
    pool_free(pool);
    CHECK_OK(twill_close(silent));
}

static void a_host_that_times_out_gives_way_to_the_others(void)
{
    NEED_POSTGRES();
    char address[TWILL_ADDRESS_SIZE];
    twill_io *const silent = listen_on_loopback(address);
    const char *const shared = "user=test dbname=postgres gssencmode=disable connect_timeout=2";
    struct program next;
    struct program earlier;
    program_start(&next, "'%s/query' 'host=%s,127.0.0.1,%s port=1,%s,5432 %s' 'select 7'",
                  TWILL_EXAMPLES_DIR, postgres.folder, postgres.folder, port_in(address), shared);
    /* With no standby to be had, libpq goes back to the primary that it passed over. */
    program_start(&earlier,
                  "'%s/query' 'host=%s,127.0.0.1 port=5432,%s %s "
                  "target_session_attrs=prefer-standby' 'select 8'",
                  TWILL_EXAMPLES_DIR, postgres.folder, port_in(address), shared);
    CHECK_TEXT(program_finish(&next, 0), "7\n");
    CHECK_TEXT(program_finish(&earlier, 0), "8\n");
    CHECK_OK(twill_close(silent));
}

int main(void)
{
    postgres_start();
    const struct test tests[] = {
        FIBER_TEST(many_fibers_share_a_few_connections, 2),
        FIBER_TEST(cancelling_a_fiber_stops_its_query_in_the_server, 1),
        FIBER_TEST(a_broken_connection_is_reported_and_replaced, 1),
        FIBER_TEST(the_program_prints_rows_and_a_failure_cancels_the_rest, 1),
        FIBER_TEST(connect_timeout_ends_the_wait_for_a_silent_server, 1),
        FIBER_TEST(a_host_that_times_out_gives_way_to_the_others, 1),
    };
    const int status = RUN_TESTS(tests);
    postgres_stop();
    return status;
}
