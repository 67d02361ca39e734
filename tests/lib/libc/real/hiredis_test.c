/* hiredis's blocking interface, against a Redis server on loopback. */
#include <hiredis.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "scoped.h"
#include "support/program.h"

/* Debian's redis-tools has the server under this name. It goes by the name that it is run under. */
#define SERVER "/usr/bin/redis-check-rdb"
#define NEED_REDIS() SKIP_IF(port == 0, "it needs Redis's server, on the host")

enum { CLIENTS = 5000, SPARE_DESCRIPTORS = 100 };

static struct program server;
static int port;

static void start_redis(void)
{
    /* Redis cannot pick a free port. This keeps one from others, and lets Redis listen on it. */
    const int reservation = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK_OK(setsockopt(reservation, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)));
    CHECK_OK(bind(reservation, (struct sockaddr *)&address, sizeof address));
    CHECK_OK(getsockname(reservation, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    port = ntohs(address.sin_port);
    program_start(&server,
                  "bash -c 'exec -a redis-server " SERVER " \"$@\"' - --bind 127.0.0.1 --port %d "
                  "--dir / --save '' --maxclients %d --tcp-backlog %d",
                  port, CLIENTS + SPARE_DESCRIPTORS / 2, CLIENTS);
    program_await(&server, "Ready to accept connections");
    CHECK_OK(close(reservation));
}

static redisContext *connect_to_redis(void)
{
    redisContext *const redis = redisConnect("127.0.0.1", port);
    CHECK(redis);
    CHECK_TEXT(redis->errstr, "");
    /* Close with a reset, so that thousands of ports do not stay in TIME_WAIT. */
    const struct linger at_once = {.l_onoff = 1};
    CHECK_OK(setsockopt(redis->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once));
    return redis;
}

static long count_blocked(redisContext *redis)
{
    static const char label[] = "blocked_clients:";
    redisReply *const reply = redisCommand(redis, "INFO clients");
    CHECK(reply);
    CHECK_CONTAINS(reply->str, label);
    const long count = strtol(strstr(reply->str, label) + strlen(label), NULL, 10);
    freeReplyObject(reply);
    return count;
}

/* Gives every `step`th client below `end` its own number. */
static void push_numbers(redisContext *redis, int end, int step)
{
    for (int i = 0; i < end; i += step)
        CHECK_OK(redisAppendCommand(redis, "RPUSH list:%d %d", i, i));
    for (int i = 0; i < end; i += step) {
        void *reply = NULL;
        CHECK_OK(redisGetReply(redis, &reply));
        CHECK_EQ(((const redisReply *)reply)->type, REDIS_REPLY_INTEGER);
        freeReplyObject(reply);
    }
}

struct client {
    redisContext *redis;
    int number;
    twill_time deadline;
    twill_fiber *fiber;
};

static int pop_own_number(void *arg)
{
    const struct client *const client = arg;
    redisReply *const reply = redisCommand(client->redis, "BLPOP list:%d 0", client->number);
    if (!reply) {
        CHECK_EQ(client->redis->err, REDIS_ERR_IO);
        CHECK_TEXT(client->redis->errstr, "Operation canceled");
        CHECK_GE(twill_now(), client->deadline);
        return -ECANCELED;
    }
    CHECK_EQ(reply->elements, 2);
    CHECK_EQ(strtol(reply->element[1]->str, NULL, 10), client->number);
    freeReplyObject(reply);
    return 0;
}

static int connect_and_pop(void *client)
{
    ((struct client *)client)->redis = connect_to_redis();
    return pop_own_number(client);
}

static int pop_until_deadline(void *client)
{
    return run_until(((const struct client *)client)->deadline, pop_own_number, client);
}

static void check_all_wait_without_threads(redisContext *own, struct client *clients, int count)
{
    const int64_t threads = test_threads();
    for (int i = 0; i < count; i++) {
        clients[i] = (struct client){.number = i, .deadline = TWILL_FOREVER};
        clients[i].fiber = must_spawn(connect_and_pop, &clients[i]);
    }
    POLL_UNTIL(count_blocked(own) == count);
    CHECK_LE(test_threads(), threads);
    push_numbers(own, count, 1);
    for (int i = 0; i < count; i++)
        CHECK_OK(must_join(clients[i].fiber));
}

/* The odd clients time out, and only then do the even ones get their replies. */
static void check_each_has_its_own_deadline(redisContext *own, struct client *clients, int count)
{
    for (int i = 0; i < count; i++) {
        clients[i].deadline = twill_after(i % 2 ? (100 + i % 100) * TWILL_MS : 3600 * TWILL_SEC);
        clients[i].fiber = must_spawn(pop_until_deadline, &clients[i]);
    }
    for (int i = 1; i < count; i += 2)
        CHECK_EQ(must_join(clients[i].fiber), -ETIMEDOUT);
    push_numbers(own, count, 2);
    for (int i = 0; i < count; i += 2)
        CHECK_OK(must_join(clients[i].fiber));
}

static void thousands_of_clients_need_no_threads_and_keep_their_deadlines(void)
{
    NEED_REDIS();
    const size_t scaled = test_scaled(CLIENTS);
    const int count = (int)test_scaled_fibers(2 * (scaled < CLIENTS ? scaled : CLIENTS)) / 2;
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    SKIP_IF(limit.rlim_max < (rlim_t)count + SPARE_DESCRIPTORS, "it needs more descriptors");
    limit.rlim_cur = limit.rlim_max;
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));

    static struct client clients[CLIENTS];
    redisContext *const own = connect_to_redis();
    check_all_wait_without_threads(own, clients, count);
    check_each_has_its_own_deadline(own, clients, count);
    for (int i = 0; i < count; i++)
        redisFree(clients[i].redis);
    POLL_UNTIL(count_blocked(own) == 0);
    redisFree(own);
}

static int time_out_in_hiredis(void *redis)
{
    const twill_time start = twill_now();
    CHECK_OK(redisSetTimeout(redis, (struct timeval){.tv_usec = 30000}));
    CHECK(!redisCommand(redis, "BLPOP nothing 0"));
    CHECK_GE(twill_now() - start, 30 * TWILL_MS);
    return 0;
}

static void the_librarys_own_timeout_works_as_on_a_thread(void)
{
    NEED_REDIS();
    redisContext *const on_thread = connect_to_redis();
    redisContext *const on_fiber = connect_to_redis();
    struct test_thread thread;
    must_start_thread(&thread, time_out_in_hiredis, on_thread);
    CHECK_OK(time_out_in_hiredis(on_fiber));
    CHECK_OK(must_join_thread(&thread));
    CHECK_EQ(on_fiber->err, on_thread->err);
    CHECK_TEXT(on_fiber->errstr, on_thread->errstr);
    redisFree(on_thread);
    redisFree(on_fiber);
}

static void a_value_larger_than_the_sockets_buffers_comes_back_whole(void)
{
    NEED_REDIS();
    static char value[8 << 20];
    fill_with_sequence(value, sizeof value, 0);
    redisContext *const redis = connect_to_redis();
    redisReply *const reply = redisCommand(redis, "ECHO %b", value, sizeof value);
    CHECK(reply);
    CHECK_EQ(reply->len, sizeof value);
    CHECK_OK(memcmp(reply->str, value, sizeof value));
    freeReplyObject(reply);
    redisFree(redis);
}

int main(void)
{
    if (!test_under_qemu() && access(SERVER, X_OK) == 0)
        start_redis();
    const struct test tests[] = {
        TEST_WITHOUT_SPARES(thousands_of_clients_need_no_threads_and_keep_their_deadlines, 1),
        TEST_WITHOUT_SPARES(thousands_of_clients_need_no_threads_and_keep_their_deadlines, 3),
        TEST_WITHOUT_SPARES(the_librarys_own_timeout_works_as_on_a_thread, 1),
        TEST_WITHOUT_SPARES(a_value_larger_than_the_sockets_buffers_comes_back_whole, 1),
    };
    const int status = RUN_TESTS(tests);
    if (port != 0) {
        CHECK_OK(kill(server.pid, SIGKILL));
        program_finish(&server, 128 + SIGKILL);
    }
    return status;
}
