/* The locked pool's side of the workloads. It has no fibers, so threads stand in for them. */
#include "block_file.h"
#include "locked_pool.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static struct submit_target pool;
static int file;

static void time_pool(struct bench *bench)
{
    pool = locked_pool_start(bench->workers);
    bench->state = &pool;
    bench_time_rounds(bench);
}

struct burst {
    struct latch unreceived;
    atomic_size_t received;
};

static int acknowledge(void *arg)
{
    struct burst *burst = arg;
    burst->received++;
    latch_count_down(&burst->unreceived);
    return 0;
}

static uint64_t fan_out_round(const struct bench *bench, uint64_t repeats)
{
    for (uint64_t round = 0; round < repeats; round++) {
        struct burst burst = {LATCH(bench->param), 0};
        for (size_t i = 0; i < bench->param; i++)
            pool.post(pool.pool, acknowledge, &burst);
        latch_wait(&burst.unreceived);
        bench_check(burst.received == bench->param, "every item is received");
    }
    return repeats;
}

static void run_fan_out(struct bench *bench)
{
    pool = locked_pool_start((unsigned)bench->param); /* the receivers are its threads */
    bench_time_rounds(bench);
}

static int note_time(void *arg)
{
    *(int64_t *)arg = bench_now();
    return 0;
}

static int64_t wake_worker(void *unused)
{
    (void)unused;
    int64_t woken_at = 0;
    const int64_t sent_at = bench_now();
    pool.call(pool.pool, note_time, &woken_at);
    return woken_at - sent_at;
}

static void run_wake(struct bench *bench)
{
    pool = locked_pool_start(bench->workers);
    bench_time_wakes(bench, wake_worker, NULL);
}

static void run_trickle(struct bench *bench)
{
    pool = locked_pool_start(bench->workers);
    submit_trickle(bench, &pool);
}

struct read_job {
    struct block_reader reader;
    struct latch *unfinished;
};

/* Each read is a job, which queues the reader's next one. */
static int read_one_block(void *arg)
{
    struct read_job *job = arg;
    const off_t offset = block_reader_next(&job->reader);
    block_reader_finish(&job->reader, pread(file, job->reader.block, BLOCK_BYTES, offset));
    if (job->reader.reads_left > 0)
        pool.post(pool.pool, read_one_block, job);
    else
        latch_count_down(job->unfinished);
    return 0;
}

static uint64_t file_read_round(const struct bench *bench, uint64_t repeats)
{
    struct latch unfinished = LATCH(bench->param);
    struct read_job *jobs = bench_alloc(bench->param, sizeof *jobs);
    for (size_t i = 0; i < bench->param; i++) {
        jobs[i] = (struct read_job){{.random = i, .reads_left = repeats}, &unfinished};
        pool.post(pool.pool, read_one_block, &jobs[i]);
    }
    latch_wait(&unfinished);
    free(jobs);
    return bench->param * repeats;
}

static void run_file_read(struct bench *bench)
{
    file = block_file_create();
    time_pool(bench);
}

int main(int argc, char **argv)
{
    static const struct bench_workload workloads[] = {
        {"call", 0, time_pool, submit_call_round},
        {"post", 1, time_pool, submit_post_round},
        {"fiber-call", 0, time_pool, submit_call_round},
        {"fiber-post", 1, time_pool, submit_post_round},
        {"fan-out", 4, run_fan_out, fan_out_round},
        {"wake", 0, run_wake, NULL},
        {"trickle", 0, run_trickle, NULL},
        {"file-read", BLOCK_FILE_READERS, run_file_read, file_read_round},
    };
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
