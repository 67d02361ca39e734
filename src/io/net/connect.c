/* The client's side: a race between a host's addresses, after RFC 8305, in one fiber. */
#include <stdlib.h>
#include <string.h>

#include "io/await.h"
#include "io/environment.h"
#include "io/net/resolve.h"
#include "io/net/socket.h"
#include "io/poll.h"
#include "os/clock.h"
#include "os/system.h"

#define ATTEMPT_DELAY (250 * TWILL_MS)

enum { NO_WINNER = MAX_ADDRESSES };

struct race {
    const struct address_list *list;
    struct pollfd attempts[MAX_ADDRESSES]; /* one that has failed has no descriptor */
    size_t started;
    size_t running;
    size_t winner;
    twill_time next_start;
    int error; /* the most informative so far */
};

static void note_failure(struct race *race, struct pollfd *attempt, int error)
{
    if (attempt->fd >= 0)
        socket_close(attempt->fd);
    attempt->fd = -1;
    race->running--;
    race->next_start = 0;
    if (!race->error || socket_error_is_local(race->error))
        race->error = error;
}

/*
 * If nobody listens at a local port, the kernel may pick that very port for the client, and TCP
 * then lets the socket answer itself.
 */
static bool has_reached_itself(int fd)
{
    struct address near = {.length = sizeof near.v6};
    struct address far = near;
    return SYSTEM(getsockname(fd, &near.any, &near.length)) == 0 &&
           SYSTEM(getpeername(fd, &far.any, &far.length)) == 0 &&
           memcmp(&near.v6, &far.v6, near.length) == 0;
}

static void note_connection(struct race *race, size_t index)
{
    struct pollfd *const attempt = &race->attempts[index];
    if (race->list->at[index].any.sa_family == AF_UNIX || !has_reached_itself(attempt->fd)) {
        race->winner = index;
        return;
    }
    /* A reset, since TIME_WAIT would keep the server from its port. */
    const struct linger reset = {.l_onoff = 1, .l_linger = 0};
    (void)SYSTEM(setsockopt(attempt->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
    note_failure(race, attempt, -ECONNREFUSED);
}

/* -ETIMEDOUT is for the caller's deadline, not for a host that the kernel gave up on. */
static int connect_error(int error)
{
    return error == -ETIMEDOUT ? -ECONNABORTED : error;
}

/* Returns 0, -EINPROGRESS or an error. */
static int begin(int fd, const struct address *address, twill_time deadline)
{
    for (unsigned sleeps = 0;;) {
        int error = (int)SYSTEM_ONCE(connect(fd, &address->any, address->length));
        if (error != -EAGAIN || address->any.sa_family != AF_UNIX)
            return error == -EINTR ? -EINPROGRESS : connect_error(error);
        if ((error = io_back_off(NULL, &sleeps, deadline)))
            return error;
    }
}

static void start_next(struct race *race, twill_time deadline)
{
    const size_t index = race->started++;
    const struct address *const address = &race->list->at[index];
    struct pollfd *const attempt = &race->attempts[index];
    *attempt = (struct pollfd){.fd = socket_open(address, SOCK_STREAM), .events = POLLOUT};
    race->running++;
    race->next_start = clock_now() + ATTEMPT_DELAY;
    const int error = attempt->fd < 0 ? attempt->fd : begin(attempt->fd, address, deadline);
    if (!error)
        note_connection(race, index);
    else if (error != -EINPROGRESS)
        note_failure(race, attempt, error);
}

/* A connection that was made and has since been closed is one all the same, with data to read. */
static int outcome_of(const struct pollfd *attempt)
{
    if (!(attempt->revents & POLLERR))
        return 0;
    int error = 0;
    const int failure = (int)SYSTEM(
        getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}));
    if (failure)
        return failure;
    return error == EPIPE ? 0 : connect_error(-error);
}

static void check_attempts(struct race *race)
{
    for (size_t index = 0; index < race->started && race->winner == NO_WINNER; index++) {
        struct pollfd *const attempt = &race->attempts[index];
        if (attempt->fd < 0 || !attempt->revents)
            continue;
        const int error = outcome_of(attempt);
        if (error)
            note_failure(race, attempt, error);
        else
            note_connection(race, index);
    }
}

/* Returns 0 once there is a winner. */
static int run(struct race *race, twill_time deadline)
{
    while (race->winner == NO_WINNER) {
        const bool has_more = race->started < race->list->count;
        if (has_more && (race->next_start == 0 || clock_now() >= race->next_start)) {
            start_next(race, deadline);
            continue;
        }
        if (race->running == 0)
            return race->error;
        const twill_time until = has_more ? MIN(deadline, race->next_start) : deadline;
        const struct address *const latest = &race->list->at[race->started - 1];
        const int ready = poll_until(race->attempts, race->started, WAIT_CONNECT, latest, until);
        if (ready > 0)
            check_attempts(race);
        else if (ready != -ETIMEDOUT || until == deadline)
            return ready;
    }
    return 0;
}

static int connect_to_any(twill_io **out, const struct address_list *list, twill_time deadline)
{
    struct race race = {.list = list, .winner = NO_WINNER};
    int error = run(&race, deadline);
    if (!error)
        error = socket_wrap_connection(out, race.attempts[race.winner].fd,
                                       socket_stream_kind(&list->at[race.winner]));
    for (size_t index = 0; index < race.started; index++) {
        if (race.attempts[index].fd >= 0 && (error || index != race.winner))
            socket_close(race.attempts[index].fd);
    }
    return error;
}

int twill_connect(twill_io **out, const char *address, twill_time deadline)
{
    struct endpoint endpoint;
    int error = out ? address_parse(&endpoint, address) : -EINVAL;
    if (error || (error = wait_enter(deadline)))
        return error;
    const struct io_environment *const environment = io_environment();
    if (environment->connect)
        return environment->connect(out, address, deadline);
    struct address_list *list;
    if ((error = resolve(&list, &endpoint, ADDRESS_TO_REACH, deadline)))
        return error;
    error = connect_to_any(out, list, deadline);
    free(list);
    return error;
}
