#include "pool.h"

#include <stdlib.h>

#include "connect.h"

/* How often, and how far apart, to ask the server to stop a statement. */
#define CANCEL_TRIES 25
#define CANCEL_INTERVAL (200 * TWILL_MS)

struct pool {
    const char *conninfo;
    twill_chan *idle; /* of PGconn *; NULL stands for a connection yet to be made */
};

/*
 * Sends what libpq holds, and reads until the statement is over. *last is its last result. Here and
 * below, -EIO means that PQerrorMessage has the cause.
 */
static int finish(PGconn *connection, PGresult **last, twill_time deadline)
{
    for (;;) {
        const int unsent = PQflush(connection);
        if (unsent < 0)
            return -EIO;
        if (unsent || PQisBusy(connection)) {
            const int result =
                await_socket(connection, unsent ? POLLIN | POLLOUT : POLLIN, deadline);
            if (result < 0 || !PQconsumeInput(connection))
                return result < 0 ? result : -EIO;
            continue;
        }
        PGresult *const next = PQgetResult(connection);
        if (!next)
            return 0;
        PQclear(*last);
        *last = next;
        /* COPY has a protocol of its own, and would give this result for ever. */
        if (PQresultStatus(next) == PGRES_COPY_IN || PQresultStatus(next) == PGRES_COPY_OUT)
            return -ENOTSUP;
    }
}

static int send_cancel(void *request)
{
    char why[256];
    return PQcancel(request, why, sizeof why) ? 0 : -EIO;
}

/*
 * Closing the socket would leave the statement running. The server ignores a request that arrives
 * before the statement has begun, so it is repeated. The shield lets a cancelled fiber wait.
 */
static void stop_statement(PGconn *connection, PGresult **last)
{
    PGcancel *const request = PQgetCancel(connection);
    twill_shield();
    for (int tries = 0; request && tries < CANCEL_TRIES; tries++) {
        if (twill_blocking(send_cancel, request) < 0 ||
            finish(connection, last, twill_after(CANCEL_INTERVAL)) != -ETIMEDOUT)
            break;
    }
    twill_unshield();
    PQfreeCancel(request);
}

static int run(PGconn *connection, const char *sql, PGresult **last, twill_time deadline)
{
    if (!PQsendQueryParams(connection, sql, 0, NULL, NULL, NULL, NULL, 0))
        return -EIO;
    const int result = finish(connection, last, deadline);
    if (result == -ETIMEDOUT || result == -ECANCELED || result == -EINTR)
        stop_statement(connection, last);
    return result;
}

int pool_query(struct pool *pool, const char *sql, PGresult **out, twill_time deadline)
{
    PGconn *connection = NULL;
    int result = twill_chan_recv(pool->idle, &connection, deadline);
    if (result < 0)
        return result;
    *out = NULL;
    if (!connection)
        result = connect_to(pool->conninfo, &connection, deadline);
    if (result == 0)
        result = run(connection, sql, out, deadline);
    if (result < 0) {
        PQclear(*out);
        *out = result == -EIO ? PQmakeEmptyPGresult(connection, PGRES_FATAL_ERROR) : NULL;
    }
    /* Neither a late request to cancel nor an open transaction may reach the next user. */
    if (result < 0 || PQtransactionStatus(connection) != PQTRANS_IDLE) {
        PQfinish(connection);
        connection = NULL;
    }
    /* There is always room, and cancellation does not touch a TWILL_NOWAIT call. */
    (void)twill_chan_send(pool->idle, &connection, TWILL_NOWAIT);
    return *out ? 0 : result;
}

int pool_new(struct pool **out, const char *conninfo, size_t size)
{
    struct pool *const pool = malloc(sizeof *pool);
    const int result = pool ? twill_chan_new(&pool->idle, sizeof(PGconn *), size) : -ENOMEM;
    if (result < 0) {
        free(pool);
        return result;
    }
    pool->conninfo = conninfo;
    for (size_t i = 0; i < size; i++)
        (void)twill_chan_send(pool->idle, &(PGconn *){NULL}, TWILL_NOWAIT);
    *out = pool;
    return 0;
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    PGconn *connection = NULL;
    while (twill_chan_recv(pool->idle, &connection, TWILL_NOWAIT) == 0)
        PQfinish(connection);
    twill_chan_free(pool->idle);
    free(pool);
}
