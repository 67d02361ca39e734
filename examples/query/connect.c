/*
 * libpq's asynchronous calls leave connect_timeout to their caller, and cannot be told to move on
 * to the next host. So when a host times out, we take it off the list and start again.
 */
#include "connect.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Lists with commas, which libpq pairs up. Any may be NULL, and one port may serve every host. */
struct hosts {
    char *names;
    char *addresses;
    char *ports;
};

int await_socket(const PGconn *connection, short events, twill_time deadline)
{
    struct pollfd socket = {.fd = PQsocket(connection), .events = events};
    const int result = socket.fd < 0 ? -EIO : twill_poll(&socket, 1, deadline);
    return result < 0 ? result : 0;
}

static char *value_of(const PQconninfoOption *options, const char *keyword)
{
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    return options->val;
}

/* Returns nanoseconds, 0 for no limit, or -EINVAL. */
static int64_t read_timeout(const char *text)
{
    if (!text)
        return 0;
    char *end = NULL;
    const long seconds = strtol(text, &end, 10);
    if (end == text || end[strspn(end, " \t\n")] != '\0' || seconds > INT_MAX)
        return -EINVAL;
    if (seconds == 1 && PQlibVersion() < 170000)
        return 2 * TWILL_SEC; /* the least that those versions allow */
    return seconds > 0 ? seconds * TWILL_SEC : 0;
}

/* The time starts afresh whenever libpq turns to another server by itself. */
static int handshake(PGconn *connection, int64_t timeout, twill_time deadline)
{
    char timed[512] = "";
    twill_time limit = TWILL_FOREVER;
    PostgresPollingStatusType status = PGRES_POLLING_WRITING;
    while (status != PGRES_POLLING_OK) {
        if (status == PGRES_POLLING_FAILED || PQstatus(connection) == CONNECTION_BAD)
            return -EIO;
        char server[sizeof timed];
        snprintf(server, sizeof server, "%s,%s,%s", PQport(connection), PQhostaddr(connection),
                 PQhost(connection));
        if (timeout > 0 && strcmp(server, timed) != 0) {
            memcpy(timed, server, sizeof timed);
            limit = twill_after(timeout);
        }
        const short events = status == PGRES_POLLING_READING ? POLLIN : POLLOUT;
        const int result = await_socket(connection, events, limit < deadline ? limit : deadline);
        if (result < 0)
            return result == -ETIMEDOUT && limit < deadline ? -ECONNABORTED : result;
        status = PQconnectPoll(connection);
    }
    return PQsetnonblocking(connection, 1) == 0 ? 0 : -EIO;
}

/* NULL if the list is too short. */
static char *entry_at(char *list, size_t index)
{
    for (; list && index > 0; index--) {
        list = strchr(list, ',');
        list = list ? list + 1 : NULL;
    }
    return list;
}

/* An entry that is missing or empty stands for a default, which may be anything. */
static bool entry_fits(char *list, size_t index, const char *value)
{
    const char *const entry = entry_at(list, index);
    const size_t length = entry ? strcspn(entry, ",") : 0;
    return length == 0 || (strncmp(entry, value, length) == 0 && value[length] == '\0');
}

static void remove_entry(char *list, size_t index)
{
    char *const entry = entry_at(list, index);
    const char *const next = entry_at(entry, 1);
    if (next)
        memmove(entry, next, strlen(next) + 1);
    else if (entry && index > 0)
        entry[-1] = '\0';
}

/* Removes the host that the connection has reached. False if there is no other. */
static bool remove_host(const struct hosts *hosts, const PGconn *connection)
{
    char *const longest = entry_at(hosts->names, 1) ? hosts->names : hosts->addresses;
    if (!entry_at(longest, 1))
        return false;
    size_t index = 0;
    while (entry_at(longest, index) &&
           !(entry_fits(hosts->names, index, PQhost(connection)) &&
             entry_fits(hosts->addresses, index, PQhostaddr(connection)) &&
             entry_fits(hosts->ports, index, PQport(connection))))
        index++;
    /* libpq may spell an address in its own way. It has at least tried the first host. */
    if (!entry_at(longest, index))
        index = 0;
    remove_entry(hosts->names, index);
    remove_entry(hosts->addresses, index);
    remove_entry(hosts->ports, index);
    return true;
}

static PGconn *start_with(const char *conninfo, const struct hosts *hosts)
{
    /* libpq expands the first, and lets the others override it. */
    const char *const keywords[] = {"dbname", "host", "hostaddr", "port", NULL};
    const char *const values[] = {conninfo, hosts->names, hosts->addresses, hosts->ports, NULL};
    return PQconnectStartParams(keywords, values, 1);
}

int connect_to(const char *conninfo, PGconn **out, twill_time deadline)
{
    *out = PQconnectStart(conninfo);
    /* These include what the environment and a service file say. */
    PQconninfoOption *const options = PQconninfo(*out);
    if (!options)
        return -ENOMEM;
    const struct hosts hosts = {value_of(options, "host"), value_of(options, "hostaddr"),
                                value_of(options, "port")};
    const int64_t timeout = read_timeout(value_of(options, "connect_timeout"));
    int result = timeout < 0 ? -EINVAL : handshake(*out, timeout, deadline);
    while (result == -ECONNABORTED && remove_host(&hosts, *out)) {
        PQfinish(*out);
        *out = start_with(conninfo, &hosts);
        result = *out ? handshake(*out, timeout, deadline) : -ENOMEM;
    }
    PQconninfoFree(options);
    return result;
}
