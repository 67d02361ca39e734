/*
 * The child of a fork has one thread and none of its parent's workers. That thread becomes a plain
 * one, even if it is on a fiber's stack, and may start runtimes of its own.
 */
#include <pthread.h>

#include "blocking/helpers.h"
#include "bridge/table.h"
#include "core/sched/worker.h"
#include "core/wait/queue.h"
#include "fiber/cxx_blocks.h"
#include "io/reactor/poller.h"
#include "os/cpus.h"

static void reset_after_fork(void)
{
    worker_forget_thread();
    cxx_blocks_forget();
    wait_queue_reset_after_fork();
    table_reset_after_fork();
    helpers_reset_after_fork();
    io_reset_after_fork();
    cpus_unbind();
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    (void)pthread_atfork(NULL, NULL, reset_after_fork);
}
