/* A pool of PostgreSQL connections for any number of fibers. It needs libtwill-libc. */
#ifndef QUERY_POOL_H
#define QUERY_POOL_H

#include <libpq-fe.h>

#include <twill.h>

struct pool;

/* Connections are made when first needed; `conninfo` must outlive the pool. */
int pool_new(struct pool **out, const char *conninfo, size_t size);

/* No query may be running. NULL is ignored. */
void pool_free(struct pool *pool);

/*
 * Runs one statement on a free connection. Returns 0 and a result to be cleared, which may hold an
 * error of the server's or of the connection, such as connect_timeout. After -ETIMEDOUT or
 * -ECANCELED the server has been told to stop the statement, unless it had already finished. COPY
 * gives -ENOTSUP.
 */
int pool_query(struct pool *pool, const char *sql, PGresult **out, twill_time deadline);

#endif
