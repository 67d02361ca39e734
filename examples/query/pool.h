/* A pool of PostgreSQL connections for any number of fibers, on libpq's asynchronous calls. */
#ifndef QUERY_POOL_H
#define QUERY_POOL_H

#include <libpq-fe.h>

#include <twill.h>

struct pool;

/*
 * Connections are made when first needed; `conninfo` must outlive the pool. libpq looks up a host
 * name with a call that blocks, so give it hostaddr or the folder of a Unix socket.
 */
int pool_new(struct pool **out, const char *conninfo, size_t size);

/* No query may be running. NULL is ignored. */
void pool_free(struct pool *pool);

/*
 * Runs one statement on a free connection. Returns 0 and a result to be cleared, which may hold an
 * error of the server's or of the connection. After -ETIMEDOUT, -ECANCELED or -EINTR the server has
 * been made to stop the statement, unless it had already finished. -ECONNABORTED means that no host
 * answered within connect_timeout, and -EINVAL that its value is not a number.
 */
int pool_query(struct pool *pool, const char *sql, PGresult **out, twill_time deadline);

#endif
