/* A PostgreSQL server of the test's own, on a Unix socket in a temporary folder. */
#ifndef TWILL_TESTS_EXAMPLES_POSTGRES_H
#define TWILL_TESTS_EXAMPLES_POSTGRES_H

#include <glob.h>
#include <stdlib.h>

#include "support/program.h"

#define NEED_POSTGRES() SKIP_IF(!postgres.is_running, "it needs PostgreSQL's server, on the host")
#define SLEEPERS "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"

static struct {
    char folder[32];
    char conninfo[256];
    struct program program;
    bool is_running;
} postgres = {.folder = "/tmp/twill-postgres-XXXXXX"};

static inline void postgres_start_from(const char *programs)
{
    /* The server refuses to run as root. Changing user also clears the signal for our death. */
    const char *const as_nobody =
        geteuid() == 0 ? "setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig KILL" : "";
    const char *const folder = mkdtemp(postgres.folder);
    CHECK(folder);
    CHECK(geteuid() != 0 || chown(folder, 65534, 65534) == 0);
    program_start(&postgres.program,
                  "%s env -C / %s/initdb -D %s -U test -A trust --no-locale --no-sync", as_nobody,
                  programs, folder);
    program_finish(&postgres.program, 0);
    program_start(&postgres.program, "%s env -C / %s/postgres -D %s -k %s -p 5432 -h '' -F",
                  as_nobody, programs, folder, folder);
    program_await(&postgres.program, "ready to accept connections");
    snprintf(postgres.conninfo, sizeof postgres.conninfo,
             "host=%s port=5432 user=test dbname=postgres", postgres.folder);
    postgres.is_running = true;
}

/* Does nothing where there is no server to run. */
static inline void postgres_start(void)
{
    CHECK_OK(unsetenv("PGHOSTADDR")); /* it would override our socket */
    CHECK_OK(unsetenv("PGSERVICE"));
    glob_t servers;
    if (test_under_qemu() || glob("/usr/lib/postgresql/*/bin/initdb", 0, NULL, &servers) != 0)
        return;
    *strrchr(servers.gl_pathv[0], '/') = '\0';
    postgres_start_from(servers.gl_pathv[0]);
    globfree(&servers);
}

static inline void postgres_stop(void)
{
    if (!postgres.is_running)
        return;
    CHECK_OK(kill(postgres.program.pid, SIGINT));
    program_finish(&postgres.program, 0);
    program_start(&postgres.program, "rm -r %s", postgres.folder);
    program_finish(&postgres.program, 0);
}

#endif
