/* The group-commit workload with a thread for each writer, and plain system calls. */
#include "commit_log.h"
#include "harness.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t flushed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t round_edge;
static struct commit_log shared_log;
static uint64_t commits_each; /* 0 ends the writers */
static int file;

static void commit(void)
{
    pthread_mutex_lock(&lock);
    for (const uint64_t needed = commit_log_append(&shared_log); shared_log.durable < needed;) {
        struct log_batch batch;
        if (!commit_log_take(&shared_log, &batch)) {
            pthread_cond_wait(&flushed, &lock);
            continue;
        }
        pthread_mutex_unlock(&lock);
        bench_check(pwrite(file, batch.bytes, batch.size, batch.at) == (ssize_t)batch.size &&
                        fdatasync(file) == 0,
                    "the batch is written and synced");
        pthread_mutex_lock(&lock);
        shared_log.durable = shared_log.taken;
        pthread_cond_broadcast(&flushed);
    }
    pthread_mutex_unlock(&lock);
}

/* The threads outlast the rounds, so that starting them is not timed. */
static void *write_rounds(void *unused)
{
    for (pthread_barrier_wait(&round_edge); commits_each > 0; pthread_barrier_wait(&round_edge)) {
        for (uint64_t i = 0; i < commits_each; i++)
            commit();
        pthread_barrier_wait(&round_edge);
    }
    return unused;
}

static uint64_t group_commit_round(const struct bench *bench, uint64_t repeats)
{
    commits_each = repeats;
    pthread_barrier_wait(&round_edge);
    pthread_barrier_wait(&round_edge);
    return bench->param * repeats;
}

static void run_group_commit(struct bench *bench)
{
    const size_t count = bench->param;
    pthread_t *writers = bench_alloc(count, sizeof *writers);
    file = commit_log_start(&shared_log, count);
    pthread_barrier_init(&round_edge, NULL, (unsigned)count + 1);
    for (size_t i = 0; i < count; i++)
        bench_check(pthread_create(&writers[i], NULL, write_rounds, NULL) == 0, "a thread starts");
    bench_time_rounds(bench);
    commits_each = 0;
    pthread_barrier_wait(&round_edge);
    for (size_t i = 0; i < count; i++)
        pthread_join(writers[i], NULL);
    commit_log_end(&shared_log, file);
    free(writers);
}

int main(int argc, char **argv)
{
    static const struct bench_workload workloads[] = {
        {"group-commit", LOG_WRITERS, run_group_commit, group_commit_round}};
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
