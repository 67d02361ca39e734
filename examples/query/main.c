/*
 * Runs SQL statements at once, each in a fiber, through a small pool of libpq connections. It is
 * linked with libtwill-libc, so only the fiber waits in libpq's blocking calls.
 *
 *     query 'host=/run/postgresql dbname=shop' 'select count(*) from orders' 'select now()'
 */
#include <stdio.h>

#include "pool.h"

#define CONNECTIONS 4

static const char usage[] =
    "usage: query CONNINFO STATEMENT...\n"
    "Runs the statements at once over 4 connections, and prints their rows as they come, with\n"
    "tabs between the fields. The first that fails cancels the others.\n";

static struct pool *pool;

/* As in COPY's text format, so that no value can pass for a field, a row or a null. */
static void print_field(const PGresult *rows, int row, int field)
{
    if (PQgetisnull(rows, row, field))
        fputs("\\N", stdout);
    for (const char *c = PQgetvalue(rows, row, field); *c; c++) {
        if (*c == '\t' || *c == '\n')
            fputs(*c == '\t' ? "\\t" : "\\n", stdout);
        else if (*c == '\\')
            fputs("\\\\", stdout);
        else
            putchar(*c);
    }
    putchar(field + 1 < PQnfields(rows) ? '\t' : '\n');
}

/* stdio's lock belongs to the thread, which is fine while nothing under it waits. */
static void print_rows(const PGresult *rows)
{
    flockfile(stdout);
    for (int row = 0; row < PQntuples(rows); row++) {
        for (int field = 0; field < PQnfields(rows); field++)
            print_field(rows, row, field);
    }
    funlockfile(stdout);
}

static int run_statement(void *sql)
{
    PGresult *rows = NULL;
    int result = pool_query(pool, sql, &rows, TWILL_FOREVER);
    if (result < 0) {
        fprintf(stderr, "query: %s: %s\n", (const char *)sql, twill_strerror(result));
    } else if (PQresultStatus(rows) == PGRES_FATAL_ERROR) {
        fprintf(stderr, "query: %s: %s", (const char *)sql, PQresultErrorMessage(rows));
        result = -EIO;
    } else {
        print_rows(rows);
    }
    PQclear(rows);
    return result;
}

static int run_all(void *statements)
{
    twill_scope *scope = NULL;
    int result = twill_scope_open(&scope, NULL);
    if (result < 0)
        return result;
    for (char **sql = statements; *sql && result == 0; sql++)
        result = twill_scope_spawn(scope, run_statement, *sql, TWILL_FOREVER);
    const int closed = twill_scope_close(scope);
    return closed < 0 ? closed : result;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs(usage, stderr);
        return 2;
    }
    int result = pool_new(&pool, argv[1], CONNECTIONS);
    if (result == 0)
        result = twill_run(run_all, argv + 2, NULL);
    pool_free(pool);
    if (result < 0 && result != -EIO)
        fprintf(stderr, "query: %s\n", twill_strerror(result));
    return result < 0;
}
