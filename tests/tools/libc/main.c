/*
 * A user's program that is linked with libtwill-libc. There are no spare workers, so on one worker
 * it hangs if a sanitizer's own wrappers keep a call from the library.
 */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "../user.h"

enum { ROUNDS = 20, CROWD = 4 };

static volatile size_t sixteen = 16;
static int ends[2];
/* A word to itself: ThreadSanitizer remembers only a few accesses to each. */
static int64_t shared;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;

/* Only the descriptor orders the two fibers' uses of `shared`. */
static int echo(void *unused)
{
    for (char byte; read(ends[1], &byte, 1) == 1;) {
        shared++;
        MUST(write(ends[1], &byte, 1) == 1);
    }
    return unused != NULL;
}

static void use_a_socket(void)
{
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    shared = 0;
    twill_fiber *const peer = start(echo, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        char byte = 'x';
        shared++;
        MUST(send(ends[0], &byte, 1, 0) == 1);
        if (round % 2)
            MUST(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1) == 1);
        MUST(recv(ends[0], &byte, 1, 0) == 1 && byte == 'x');
    }
    MUST(shutdown(ends[0], SHUT_WR) == 0);
    finish(peer);
    MUST(shared == (int64_t)2 * ROUNDS && close(ends[0]) == 0 && close(ends[1]) == 0);
}

static int sleep_until_cancelled(void *unused)
{
    MUST(nanosleep(&(struct timespec){.tv_sec = 3600}, NULL) == -1 && errno == ECANCELED);
    return unused != NULL;
}

static void use_sleeps(void)
{
    twill_fiber *const sleeper = start(sleep_until_cancelled, NULL);
    MUST(usleep(1000) == 0);
    twill_cancel(sleeper);
    finish(sleeper);
}

static int add_across_waits(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        MUST(pthread_mutex_lock(&mutex) == 0);
        const int64_t before = shared;
        MUST((round % 2 ? usleep(50) : twill_sleep(50 * TWILL_US)) == 0);
        shared = before + 1;
        MUST(pthread_mutex_unlock(&mutex) == 0);
    }
    return unused != NULL;
}

static int read_and_write(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        MUST(pthread_rwlock_rdlock(&rwlock) == 0);
        const int64_t seen = shared;
        MUST(usleep(50) == 0 && shared == seen);
        MUST(pthread_rwlock_unlock(&rwlock) == 0 && pthread_rwlock_wrlock(&rwlock) == 0);
        shared++;
        MUST(twill_yield() == 0 && pthread_rwlock_unlock(&rwlock) == 0);
    }
    return unused != NULL;
}

/* Nobody begins a round until all have ended the one before. */
static int meet(void *unused)
{
    for (int64_t round = 1; round <= ROUNDS; round++) {
        MUST(pthread_mutex_lock(&mutex) == 0);
        shared++;
        MUST(pthread_cond_broadcast(&changed) == 0);
        while (shared < round * CROWD)
            MUST(pthread_cond_wait(&changed, &mutex) == 0);
        MUST(pthread_mutex_unlock(&mutex) == 0);
    }
    return unused != NULL;
}

static int64_t made_once;

extern void tsan_entry(void) __asm__("__tsan_init") __attribute__((weak));

static void make_slowly(void)
{
    /* ThreadSanitizer has a pthread_once of its own, which blocks the thread. */
    if (!tsan_entry)
        MUST(usleep(1000) == 0);
    made_once++;
}

static int use_once(void *unused)
{
    MUST(pthread_once(&once, make_slowly) == 0 && made_once == 1);
    return unused != NULL;
}

static int use_everything(void *unused)
{
    use_a_socket();
    use_sleeps();
    const twill_fn adders[] = {add_across_waits, read_and_write, meet};
    for (size_t i = 0; i < sizeof adders / sizeof adders[0]; i++) {
        shared = 0;
        crowd(adders[i], NULL);
        MUST(shared == (int64_t)CROWD * ROUNDS);
    }
    crowd(use_once, NULL);
    return unused != NULL;
}

static int write_too_much(void *unused)
{
    const char bytes[24] = {0};
    MUST(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
    return unused != NULL;
}

static int read_into_too_little(void *unused)
{
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    twill_fiber *const writer = start(write_too_much, NULL);
    char *const block = malloc(sixteen);
    MUST(block != NULL && read(ends[0], block, 24) == 24);
    free(block);
    finish(writer);
    return unused != NULL;
}

/* Fibers that share a worker in a wait are ordered, so each rival goes to one of its own. */
static void line_up(void)
{
    /* Relaxed operations steer the fibers without ordering them. */
    static atomic_int workers;
    static atomic_int arrivals;
    MUST(twill_pin(atomic_fetch_add_explicit(&workers, 1, memory_order_relaxed)) == 0);
    atomic_fetch_add_explicit(&arrivals, 1, memory_order_relaxed);
    while (atomic_load_explicit(&arrivals, memory_order_relaxed) < 2)
        MUST(usleep(100) == 0);
}

/* Both take a mutex and wait under it, but not the same one. */
static int race_under_two_mutexes_once(void *own)
{
    line_up();
    MUST(pthread_mutex_lock(own) == 0 && usleep(1000) == 0);
    shared++;
    MUST(pthread_mutex_unlock(own) == 0);
    twill_unpin();
    return 0;
}

static int race_under_two_mutexes(void *unused)
{
    static pthread_mutex_t other = PTHREAD_MUTEX_INITIALIZER;
    twill_fiber *const rivals[] = {start(race_under_two_mutexes_once, &mutex),
                                   start(race_under_two_mutexes_once, &other)};
    finish(rivals[0]);
    finish(rivals[1]);
    return unused != NULL;
}

static void run(twill_fn fn, unsigned workers)
{
    MUST(twill_run(fn, NULL,
                   TWILL_OPTIONS(.workers = workers, .max_spare_workers = TWILL_NO_SPARES)) == 0);
}

int main(int argc, char **argv)
{
    const char *const scenario = argc == 2 ? argv[1] : "";
    if (strcmp(scenario, "sound") == 0) {
        run(use_everything, 1);
        run(use_everything, 3);
    } else if (strcmp(scenario, "read_into_too_little") == 0) {
        run(read_into_too_little, 1);
    } else if (strcmp(scenario, "race_under_two_mutexes") == 0) {
        run(race_under_two_mutexes, 2);
    } else {
        fputs("usage: PROGRAM SCENARIO\n", stderr);
        return 2;
    }
    return 0;
}
