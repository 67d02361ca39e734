#include "pool.h"

#include <poll.h>
#include <stdlib.h>

/* How often, and how far apart, to ask the server to stop a statement. */
#define CANCEL_TRIES 25
#define CANCEL_INTERVAL_MS 200

struct pool {
    const char *conninfo;
    twill_chan *idle; /* of PGconn *; NULL stands for a connection yet to be made */
};

struct query {
    struct pool *pool;
    const char *sql;
    PGresult *rows;
};

/*
 * Closing the socket would leave the statement running. The server ignores a request that arrives
 * before the statement has begun, so the last is sent after it has been heard from. The shield lets
 * a cancelled fiber wait.
 */
static void stop_statement(PGconn *connection)
{
    PGcancel *const request = PQgetCancel(connection);
    struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};
    char why[256];
    twill_shield();
    for (int tries = 0; request && tries < CANCEL_TRIES; tries++) {
        if (!PQcancel(request, why, sizeof why) || socket.revents != 0)
            break;
        (void)poll(&socket, 1, CANCEL_INTERVAL_MS);
    }
    twill_unshield();
    PQfreeCancel(request);
}

static int execute(PGconn *connection, const char *sql, PGresult **out)
{
    PGresult *rows = NULL;
    if (PQstatus(connection) == CONNECTION_OK)
        rows = PQexecParams(connection, sql, 0, NULL, NULL, NULL, NULL, 0);
    if (!rows)
        rows = PQmakeEmptyPGresult(connection, PGRES_FATAL_ERROR);
    const ExecStatusType status = PQresultStatus(rows);
    if (status == PGRES_FATAL_ERROR && twill_cancelled()) {
        PQclear(rows);
        if (PQstatus(connection) == CONNECTION_OK)
            stop_statement(connection);
        return -ECANCELED;
    }
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
        PQclear(rows);
        return -ENOTSUP;
    }
    *out = rows;
    return rows ? 0 : -ENOMEM;
}

static int run_query(void *arg)
{
    struct query *const query = arg;
    PGconn *connection = NULL;
    int result = twill_chan_recv(query->pool->idle, &connection, TWILL_FOREVER);
    if (result < 0)
        return result;
    if (!connection)
        connection = PQconnectdb(query->pool->conninfo);
    result = execute(connection, query->sql, &query->rows);
    /*
     * After a cancelled wait, libpq calls the connection idle though a reply is still to come.
     * Neither that nor an open transaction may reach the next user.
     */
    if (result < 0 || PQtransactionStatus(connection) != PQTRANS_IDLE) {
        PQfinish(connection);
        connection = NULL;
    }
    /* There is always room, and cancellation does not touch a TWILL_NOWAIT call. */
    (void)twill_chan_send(query->pool->idle, &connection, TWILL_NOWAIT);
    return result;
}

/* libpq's calls take no deadline, so a scope gives them one. */
int pool_query(struct pool *pool, const char *sql, PGresult **out, twill_time deadline)
{
    struct query query = {pool, sql, NULL};
    twill_scope *scope = NULL;
    int result = twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.deadline = deadline));
    if (result < 0)
        return result;
    result = twill_scope_spawn(scope, run_query, &query, TWILL_FOREVER);
    const int closed = twill_scope_close(scope);
    *out = query.rows;
    if (query.rows)
        return 0;
    return closed < 0 ? closed : result;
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
