#include "lib/http/server/server.h"

#include <sys/resource.h>

#include "lib/http/options.h"
#include "lib/http/server/request.h"
#include "lib/http/server/service.h"

#define KIB ((size_t)1024)
#define OR_DEFAULT(option, value) ((option) = (option) ? (option) : (value))

enum { LEAST_RESERVE = 32, MOST_SURPLUS = 64 };

static size_t count_descriptors(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : SIZE_MAX;
}

/* These are for files and the program's own use, and a quarter for telling clients of the limit. */
static size_t reserve_of(size_t descriptors)
{
    return MAX(descriptors / 8, MIN(descriptors / 2, (size_t)LEAST_RESERVE));
}

int twill_http_server_new(twill_http_server **out, const twill_http_server_options *given)
{
    twill_http_server_options options;
    if (!out || !options_copy(&options, sizeof options, given) || options.header_timeout < 0 ||
        options.idle_timeout < 0 || options.stall_timeout < 0 || options.handler_timeout < 0)
        return -EINVAL;
    const size_t descriptors = count_descriptors();
    const size_t reserve = reserve_of(descriptors);
    OR_DEFAULT(options.max_target, 16 * KIB);
    OR_DEFAULT(options.max_headers, 64 * KIB);
    OR_DEFAULT(options.max_body, 16 * KIB * KIB);
    OR_DEFAULT(options.max_streams, 256);
    OR_DEFAULT(options.max_connections, descriptors - reserve);
    OR_DEFAULT(options.header_timeout, 10 * TWILL_SEC);
    OR_DEFAULT(options.idle_timeout, 75 * TWILL_SEC);
    OR_DEFAULT(options.stall_timeout, 30 * TWILL_SEC);
    OR_DEFAULT(options.min_rate, 256);
    OR_DEFAULT(options.handler_timeout, TWILL_FOREVER);
    /* So that SIZE_MAX can stand for no limit, and sums of limits do not overflow. */
    options.max_target = MIN(options.max_target, KIB * KIB * KIB);
    options.max_headers = MIN(options.max_headers, KIB * KIB * KIB);
    options.max_streams = MIN(options.max_streams, KIB * KIB);

    twill_http_server *const server = http_calloc(1, sizeof *server);
    if (!server)
        return -ENOMEM;
    server->options = options;
    server->max_surplus = MIN(reserve / 4, (size_t)MOST_SURPLUS);
    server->h1_limits = (struct h1_limits){options.max_target, options.max_headers};
    server->pace_limits = (struct pace_limits){
        options.stall_timeout, TWILL_SEC / (int64_t)MIN(options.min_rate, (size_t)TWILL_SEC)};
    link_init(&server->services);
    *out = server;
    return 0;
}

void twill_http_server_free(twill_http_server *server)
{
    if (!server)
        return;
    cleanups_run(&server->cleanups);
    arena_free(&server->arena);
    http_free(server);
}

void twill_http_stop(twill_http_server *server, twill_time deadline)
{
    twill_mutex_lock(&server->lock);
    if (!server->stop_deadline || deadline < server->stop_deadline)
        server->stop_deadline = MAX(deadline, TWILL_NOWAIT);
    for (struct link *link = server->services.next; link != &server->services; link = link->next)
        twill_sem_release(&container_of(link, struct service, link)->news, 1);
    twill_mutex_unlock(&server->lock);
}
