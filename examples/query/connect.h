/* Connecting to PostgreSQL from a fiber. -EIO means that PQerrorMessage has the cause. */
#ifndef QUERY_CONNECT_H
#define QUERY_CONNECT_H

#include <libpq-fe.h>

#include <twill.h>

/*
 * As PQconnectdb, it gives each host connect_timeout, and fails with -ECONNABORTED if the last one
 * uses that up. Pass *out to PQfinish even after a failure.
 */
int connect_to(const char *conninfo, PGconn **out, twill_time deadline);

/* Returns 0 once the connection's socket is ready for one of these events of poll. */
int await_socket(const PGconn *connection, short events, twill_time deadline);

#endif
