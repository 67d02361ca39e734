/*
 * hedge REPLICA...: a hedged request. Each replica is a latency in milliseconds, or "down".
 *
 * The request goes to the first replica, and to one more whenever a replica fails or 20 ms pass
 * without an answer. The first success wins. The scope then cancels the other attempts and waits
 * for them, so they may safely use the caller's stack.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <twill.h>

enum { MOST_REPLICAS = 16, DOWN = -1 };

static const int64_t patience = 20 * TWILL_MS;

struct attempt {
    int64_t latency;
    twill_chan *finished; /* of struct attempt *, with room for all */
    int result;
};

struct request {
    struct attempt attempts[MOST_REPLICAS];
    int replicas;
    int asked;
};

/* Stands in for a real call. Like any wait in twill, it ends early when it is cancelled. */
static int ask_replica(int64_t latency)
{
    return latency == DOWN ? -ECONNREFUSED : twill_sleep(latency);
}

static int make_attempt(void *arg)
{
    struct attempt *attempt = arg;
    attempt->result = ask_replica(attempt->latency);
    /* Not the attempt's error: that would cancel the others. NOWAIT works even when cancelled. */
    return twill_chan_send(attempt->finished, &attempt, TWILL_NOWAIT);
}

/* Returns the index of the first replica to succeed, or the last error. */
static int race(struct request *request, twill_scope *scope, twill_chan *finished)
{
    for (int failed = 0;;) {
        twill_time deadline = TWILL_FOREVER;
        if (request->asked < request->replicas) {
            struct attempt *next = &request->attempts[request->asked];
            next->finished = finished;
            const int spawned = twill_scope_spawn(scope, make_attempt, next, TWILL_FOREVER);
            if (spawned < 0)
                return spawned;
            request->asked++;
            deadline = twill_after(patience);
        }

        const struct attempt *attempt = NULL;
        const int received = twill_chan_recv(finished, &attempt, deadline);
        if (received == -ETIMEDOUT)
            continue;
        if (received < 0)
            return received;
        if (attempt->result == 0)
            return (int)(attempt - request->attempts);
        if (++failed == request->replicas)
            return attempt->result;
    }
}

static int hedge(void *request)
{
    twill_chan *finished = NULL;
    twill_scope *scope = NULL;
    int result = twill_chan_new(&finished, sizeof(struct attempt *), MOST_REPLICAS);
    if (result == 0)
        result = twill_scope_open(&scope, NULL);
    if (result == 0) {
        result = race(request, scope, finished);
        twill_scope_cancel(scope);
        twill_scope_close(scope);
    }
    twill_chan_free(finished);
    return result;
}

static bool parse_latency(const char *text, int64_t *latency)
{
    *latency = DOWN;
    if (strcmp(text, "down") == 0)
        return true;
    char *end = NULL;
    const long milliseconds = strtol(text, &end, 10);
    if (end == text || *end != '\0' || milliseconds < 0 || milliseconds > INT32_MAX)
        return false;
    *latency = milliseconds * TWILL_MS;
    return true;
}

int main(int argc, char **argv)
{
    struct request request = {.replicas = argc - 1};
    bool valid = request.replicas >= 1 && request.replicas <= MOST_REPLICAS;
    for (int i = 0; valid && i < request.replicas; i++)
        valid = parse_latency(argv[i + 1], &request.attempts[i].latency);
    if (!valid) {
        fprintf(stderr, "usage: hedge MILLISECONDS|down ... (at most %d)\n", MOST_REPLICAS);
        return 2;
    }

    const int winner = twill_run(hedge, &request, NULL);
    for (int i = 0; i < request.asked; i++) {
        const int result = request.attempts[i].result;
        printf("replica %d: %s\n", i, i == winner ? "won" : twill_strerror(result));
    }
    if (winner < 0)
        fprintf(stderr, "hedge: %s\n", twill_strerror(winner));
    return winner < 0;
}
