/* Group commit: writers append to a log, and one of them writes and syncs for all. */
#include "commit_log.h"
#include "workloads.h"

struct committers {
    twill_mutex lock;
    twill_cond flushed;
    struct commit_log log;
    twill_io *file;
    uint64_t commits_each;
};

static void commit(struct committers *all)
{
    twill_mutex_lock(&all->lock);
    for (const uint64_t needed = commit_log_append(&all->log); all->log.durable < needed;) {
        struct log_batch batch;
        if (!commit_log_take(&all->log, &batch)) {
            MUST(twill_cond_wait(&all->flushed, &all->lock, TWILL_FOREVER));
            continue;
        }
        twill_mutex_unlock(&all->lock);
        MUST(twill_pwrite(all->file, batch.bytes, batch.size, batch.at, TWILL_FOREVER));
        MUST(twill_fdatasync(all->file, TWILL_FOREVER));
        twill_mutex_lock(&all->lock);
        all->log.durable = all->log.taken;
        twill_cond_broadcast(&all->flushed);
    }
    twill_mutex_unlock(&all->lock);
}

static int commit_records(void *arg)
{
    struct committers *all = arg;
    for (uint64_t i = 0; i < all->commits_each; i++)
        commit(all);
    return 0;
}

uint64_t group_commit_round(const struct bench *bench, uint64_t repeats)
{
    struct committers *all = bench->state;
    all->commits_each = repeats;
    join_group(spawn_group(bench->param, commit_records, all), bench->param);
    return bench->param * repeats;
}

static int time_commits(void *arg)
{
    struct bench *bench = arg;
    struct committers all = {0};
    const int fd = commit_log_start(&all.log, bench->param);
    MUST(twill_io_adopt(&all.file, fd));
    bench->state = &all;
    bench_time_rounds(bench);
    bench->state = NULL;
    commit_log_end(&all.log, fd);
    return twill_close(all.file);
}

void run_group_commit(struct bench *bench)
{
    run_on_fiber(bench, time_commits);
}
