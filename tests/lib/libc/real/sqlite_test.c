/* SQLite, which holds a connection's recursive mutex while it calls back, sleeps and syncs. */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/bodies.h"
#include "support/dialogue.h"

#define NUMBERS "with recursive c(x) as (select 1 union all select x + 1 from c) "

enum { READERS = 8, ROWS = 200 };

static sqlite3 *open_database(const char *path)
{
    sqlite3 *db = NULL;
    CHECK_OK(sqlite3_open_v2(
        path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_FULLMUTEX, NULL));
    return db;
}

static int execute(sqlite3 *db, const char *sql)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL);
}

struct reading {
    sqlite3 *shared; /* or NULL for a connection each */
    twill_chan *rows;
    size_t rounds;
};

static int send_row(void *rows, int count, char **values, char **names)
{
    (void)count, (void)names;
    const pid_t thread = gettid();
    send_int(rows, (int)strtol(values[0], NULL, 10));
    CHECK_EQ(gettid(), thread);
    return 0;
}

static int read_rows(void *arg)
{
    const struct reading *const reading = arg;
    sqlite3 *const db = reading->shared ? reading->shared : open_database(":memory:");
    char sql[128];
    snprintf(sql, sizeof sql, NUMBERS "select x from c limit %d", ROWS);
    for (size_t round = 0; round < reading->rounds; round++)
        CHECK_OK(sqlite3_exec(db, sql, send_row, reading->rows, NULL));
    return reading->shared ? 0 : sqlite3_close(db);
}

static void receive_rows(sqlite3 *shared)
{
    struct reading reading = {shared, must_make_chan(sizeof(int), 16), test_scaled(20)};
    twill_fiber *fibers[READERS];
    for (size_t i = 0; i < READERS; i++)
        fibers[i] = must_spawn(read_rows, &reading);
    size_t sum = 0;
    for (size_t i = 0; i < READERS * reading.rounds * ROWS; i++) {
        const int row = recv_int(reading.rows);
        /* The connection's mutex keeps every other statement out until this one has ended. */
        if (shared)
            CHECK_EQ(row, i % ROWS + 1);
        sum += (size_t)row;
    }
    CHECK_EQ(sum, READERS * reading.rounds * ROWS * (ROWS + 1) / 2);
    for (size_t i = 0; i < READERS; i++)
        CHECK_OK(must_join(fibers[i]));
    twill_chan_free(reading.rows);
}

static void callbacks_wait_on_connections_of_their_own(void)
{
    receive_rows(NULL);
}

static void callbacks_wait_on_a_shared_connection(void)
{
    sqlite3 *const db = open_database(":memory:");
    receive_rows(db);
    CHECK_OK(sqlite3_close(db));
}

static int insert_two(void *db)
{
    return execute(db, "insert into t values (2)");
}

static void a_busy_timeout_lets_the_other_connection_commit(void)
{
    char path[] = "/tmp/twill-sqlite-XXXXXX";
    CHECK_OK(close(mkstemp(path)));
    sqlite3 *const first = open_database(path);
    sqlite3 *const second = open_database(path);
    CHECK_OK(execute(first, "create table t(x); begin exclusive; insert into t values (1)"));

    CHECK_OK(sqlite3_busy_timeout(second, 10));
    CHECK_EQ(insert_two(second), SQLITE_BUSY);
    CHECK_OK(sqlite3_busy_timeout(second, 3600 * 1000));
    twill_fiber *const waiter = spawn_until_blocked(insert_two, second);
    CHECK_BLOCKED(waiter);
    /* The waiter takes a read lock now and then, for which a commit has to wait. */
    CHECK_OK(sqlite3_busy_timeout(first, 3600 * 1000));
    CHECK_OK(execute(first, "commit"));
    CHECK_OK(must_join(waiter));

    twill_chan *const rows = must_make_chan(sizeof(int), 1);
    CHECK_OK(sqlite3_exec(first, "select group_concat(x, '') from t", send_row, rows, NULL));
    CHECK_EQ(recv_int(rows), 12);
    twill_chan_free(rows);
    CHECK_OK(sqlite3_close(first));
    CHECK_OK(sqlite3_close(second));
    CHECK_OK(unlink(path));
}

struct endless {
    sqlite3 *db;
    atomic_bool has_begun;
};

static int note_beginning(void *endless, int count, char **values, char **names)
{
    (void)count, (void)values, (void)names;
    atomic_store(&((struct endless *)endless)->has_begun, true);
    return 0;
}

static int count_for_ever(void *endless)
{
    return sqlite3_exec(((const struct endless *)endless)->db,
                        NUMBERS "select x from c where x = 1", note_beginning, endless, NULL);
}

static void interrupt_statement(void *endless)
{
    sqlite3_interrupt(((const struct endless *)endless)->db);
}

static int count_on_a_helper(void *endless)
{
    return twill_blocking_with(count_for_ever, endless,
                               TWILL_BLOCKING_OPTIONS(.on_cancel = interrupt_statement));
}

static void a_cancellation_hook_interrupts_a_statement(void)
{
    struct endless endless = {.db = open_database(":memory:")};
    twill_fiber *const fiber = must_spawn(count_on_a_helper, &endless);
    POLL_UNTIL(atomic_load(&endless.has_begun));
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), SQLITE_INTERRUPT);
    CHECK_OK(execute(endless.db, "select 1"));
    CHECK_OK(sqlite3_close(endless.db));
}

int main(void)
{
    const struct test tests[] = {
        TEST_WITHOUT_SPARES(callbacks_wait_on_connections_of_their_own, 1),
        FIBER_TEST(callbacks_wait_on_connections_of_their_own, 4),
        TEST_WITHOUT_SPARES(callbacks_wait_on_a_shared_connection, 1),
        TEST_WITHOUT_SPARES(callbacks_wait_on_a_shared_connection, 2),
        FIBER_TEST(callbacks_wait_on_a_shared_connection, 4),
        TEST_WITHOUT_SPARES(a_busy_timeout_lets_the_other_connection_commit, 1),
        TEST_WITHOUT_SPARES(a_cancellation_hook_interrupts_a_statement, 1),
    };
    return RUN_TESTS(tests);
}
