/* libpq's blocking interface. With one worker and no spares, a blocked thread would be a hang. */
#include <libpq-fe.h>

#include "examples/postgres.h"
#include "scoped.h"

#define LOCK_WAITERS "select count(*) from pg_locks where locktype = 'advisory' and not granted"

static PGconn *connect_to_postgres(void)
{
    PGconn *const connection = PQconnectdb(postgres.conninfo);
    CHECK_TEXT(PQerrorMessage(connection), "");
    return connection;
}

/* Returns the first value that the statement selects, as a number. */
static int ask(PGconn *connection, const char *sql)
{
    PGresult *const rows = PQexec(connection, sql);
    CHECK_TEXT(PQresultErrorMessage(rows), "");
    const int number = (int)strtol(PQgetvalue(rows, 0, 0), NULL, 10);
    PQclear(rows);
    return number;
}

static int connect_and_ask(void *sql)
{
    PGconn *const connection = connect_to_postgres();
    const int number = ask(connection, sql);
    PQfinish(connection);
    return number;
}

static void queries_on_one_worker_overlap(void)
{
    NEED_POSTGRES();
    PGconn *const own = connect_to_postgres();
    (void)ask(own, "select pg_advisory_lock(1)");
    const int64_t threads = test_threads();
    static char statements[8][80];
    twill_fiber *fibers[COUNT_OF(statements)];
    for (int i = 0; i < (int)COUNT_OF(fibers); i++) {
        sprintf(statements[i], "select %d, pg_advisory_lock_shared(1), pg_sleep(0.01)", i);
        fibers[i] = must_spawn(connect_and_ask, statements[i]);
    }
    POLL_UNTIL(ask(own, LOCK_WAITERS) == COUNT_OF(fibers));
    CHECK_LE(test_threads(), threads);
    (void)ask(own, "select pg_advisory_unlock(1)");
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_EQ(must_join(fibers[i]), i);
    PQfinish(own);
}

static int sleep_in_the_server(void *connection)
{
    PGresult *const rows = PQexec(connection, "select pg_sleep(3600)");
    CHECK_EQ(PQresultStatus(rows), PGRES_FATAL_ERROR);
    CHECK_CONTAINS(PQerrorMessage(connection), "Operation canceled");
    PQclear(rows);
    return 0;
}

static void cancellation_ends_the_wait_and_pqcancel_the_statement(void)
{
    NEED_POSTGRES();
    PGconn *const own = connect_to_postgres();
    PGconn *const other = connect_to_postgres();
    PGcancel *const request = PQgetCancel(other);
    twill_fiber *const sleeper = must_spawn(sleep_in_the_server, other);
    POLL_UNTIL(ask(own, SLEEPERS) == 1);
    twill_cancel(sleeper);
    CHECK_OK(must_join(sleeper));
    CHECK_EQ(ask(own, SLEEPERS), 1);

    char why[256];
    CHECK(PQcancel(request, why, sizeof why));
    POLL_UNTIL(ask(own, SLEEPERS) == 0);
    PQfreeCancel(request);
    PQfinish(other);
    PQfinish(own);
}

static int fail_to_connect(void *conninfo)
{
    PGconn *const connection = PQconnectdb(conninfo);
    CHECK_EQ(PQstatus(connection), CONNECTION_BAD);
    CHECK_CONTAINS(PQerrorMessage(connection), "Operation canceled");
    PQfinish(connection);
    return 0;
}

/* A listener that accepts nobody: the kernel takes the connection, and nothing answers. */
static void a_deadline_ends_the_wait_for_a_silent_server(void)
{
    char address[TWILL_ADDRESS_SIZE];
    twill_io *const silent = listen_on_loopback(address);
    char conninfo[128];
    snprintf(conninfo, sizeof conninfo, "host=127.0.0.1 port=%s user=test gssencmode=disable",
             port_in(address));
    CHECK_EQ(run_until(twill_after(30 * TWILL_MS), fail_to_connect, conninfo), -ETIMEDOUT);
    CHECK_OK(twill_close(silent));
}

int main(void)
{
    postgres_start();
    const struct test tests[] = {
        TEST_WITHOUT_SPARES(queries_on_one_worker_overlap, 1),
        TEST_WITHOUT_SPARES(cancellation_ends_the_wait_and_pqcancel_the_statement, 1),
        TEST_WITHOUT_SPARES(a_deadline_ends_the_wait_for_a_silent_server, 1),
    };
    const int status = RUN_TESTS(tests);
    postgres_stop();
    return status;
}
