/*
 * Code that was written for threads. twill_libc_bench is this with libtwill-libc and a fiber for
 * each client, and plain_bench is this without the library and with a thread for each.
 */
#include <hiredis.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>

#include <twill.h>

#include "harness.h"

enum { WARM_UP_REQUESTS = 2, LOOK_INTERVAL_NS = 10000000 };

struct client {
    redisContext *redis;
    int number;
    atomic_llong replies; /* only a figure, so it orders nothing */
    twill_fiber *fiber;
    pthread_t thread;
};

/* Closed until all have started, or the first clients would leave no CPU for starting the rest. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t opened;
    bool is_open;
} gate = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false};

static atomic_bool must_stop; /* it orders nothing either */

static void pass_gate(void)
{
    pthread_mutex_lock(&gate.mutex);
    while (!gate.is_open)
        pthread_cond_wait(&gate.opened, &gate.mutex);
    pthread_mutex_unlock(&gate.mutex);
}

static void open_gate(void)
{
    pthread_mutex_lock(&gate.mutex);
    gate.is_open = true;
    pthread_mutex_unlock(&gate.mutex);
    pthread_cond_broadcast(&gate.opened);
}

static long long increment(const struct client *client)
{
    redisReply *const reply = redisCommand(client->redis, "INCR twill-bench:%d", client->number);
    bench_check(reply != NULL, client->redis->errstr);
    bench_check(reply->type == REDIS_REPLY_INTEGER, "the reply is a number");
    const long long value = reply->integer;
    freeReplyObject(reply);
    return value;
}

static int make_requests(void *arg)
{
    struct client *const client = arg;
    pass_gate();
    const long long first = increment(client);
    for (long long n = 1; !atomic_load_explicit(&must_stop, memory_order_relaxed); n++) {
        bench_check(increment(client) == first + n, "each client gets its own replies");
        atomic_store_explicit(&client->replies, n + 1, memory_order_relaxed);
    }
    return 0;
}

static void *make_requests_on_thread(void *client)
{
    (void)make_requests(client);
    return NULL;
}

static void start_client(struct client *client, int port, twill_runtime *runtime)
{
    client->redis = redisConnect("127.0.0.1", port);
    bench_check(client->redis && !client->redis->err, "a client connects");
    /* Close with a reset, so that no port stays in TIME_WAIT. */
    const struct linger at_once = {.l_onoff = 1};
    bench_check(!setsockopt(client->redis->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once),
                "SO_LINGER can be set");
    const int error = CLIENTS_ARE_FIBERS
                          ? -twill_spawn_with(&client->fiber, make_requests, client,
                                              TWILL_FIBER_OPTIONS(.runtime = runtime))
                          : pthread_create(&client->thread, NULL, make_requests_on_thread, client);
    if (error)
        bench_exit(1, "starting a client", error);
}

static void finish_client(const struct client *client)
{
    const int error = CLIENTS_ARE_FIBERS ? twill_join(client->fiber, NULL, TWILL_FOREVER)
                                         : pthread_join(client->thread, NULL);
    bench_check(!error, "a client can be joined");
    redisFree(client->redis);
}

static long long replies_of(const struct client *client)
{
    return atomic_load_explicit(&client->replies, memory_order_relaxed);
}

static long long count_replies(const struct client *clients, size_t count)
{
    long long sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += replies_of(&clients[i]);
    return sum;
}

static void time_requests(struct bench *bench, const struct client *clients)
{
    for (size_t i = 0; i < bench->param; i++) {
        while (replies_of(&clients[i]) < WARM_UP_REQUESTS)
            bench_sleep(LOOK_INTERVAL_NS);
    }
    const long long before = count_replies(clients, bench->param);
    const int64_t start = bench_now();
    const int64_t cpu = bench_process_cpu();
    long long requests = 0;
    /* Replies come in bursts, so a short sample might otherwise see none. */
    while (requests < (long long)bench->param) {
        bench_sleep(bench->duration_ns);
        requests = count_replies(clients, bench->param) - before;
    }
    bench_report(bench, "cpu", (double)(bench_process_cpu() - cpu) / (double)requests);
    bench_report(bench, "ns", (double)(bench_now() - start) / (double)requests);
}

static void run_hiredis(struct bench *bench)
{
    const char *const text = getenv("BENCH_REDIS_PORT");
    const int port = (int)bench_parse_count(text ? text : "", UINT16_MAX,
                                            "BENCH_REDIS_PORT must be a port of 127.0.0.1");
    twill_runtime *runtime = NULL;
    if (CLIENTS_ARE_FIBERS)
        bench_check(!twill_runtime_new(&runtime, TWILL_OPTIONS(.workers = bench->workers)),
                    "the runtime starts");
    struct client *const clients = bench_alloc(bench->param, sizeof *clients);
    for (size_t i = 0; i < bench->param; i++) {
        clients[i].number = (int)i;
        start_client(&clients[i], port, runtime);
    }
    open_gate();
    time_requests(bench, clients);
    atomic_store_explicit(&must_stop, true, memory_order_relaxed);
    for (size_t i = 0; i < bench->param; i++)
        finish_client(&clients[i]);
    free(clients);
    twill_runtime_free(runtime);
}

static uint64_t mutex_round(const struct bench *bench, uint64_t repeats)
{
    (void)bench;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    uint64_t count = 0;
    for (uint64_t left = repeats; left > 0; left--) {
        count += pthread_mutex_lock(&mutex) == 0;
        pthread_mutex_unlock(&mutex);
    }
    bench_check(count == repeats, "the mutex can be locked");
    return count;
}

static int time_rounds_here(void *bench)
{
    bench_time_rounds(bench);
    return 0;
}

static void time_on_fiber(struct bench *bench)
{
    bench_check(!twill_run(time_rounds_here, bench, TWILL_OPTIONS(.workers = bench->workers)),
                "the runtime runs");
}

int main(int argc, char **argv)
{
    static const struct bench_workload workloads[] = {
        {"hiredis", 5000, run_hiredis, NULL},
        {"pthread-mutex", 0, time_on_fiber, mutex_round},
    };
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
