/* twill_bench: runs one workload on twill, through the public interface alone. */
#include "block_file.h"
#include "commit_log.h"
#include "submit.h"
#include "workloads.h"

#include <string.h>

static const struct bench_workload workloads[] = {
    {"timed-round-trip", 0, time_on_fiber, timed_round_trip_round},
    {"rendezvous", 0, time_on_fiber, rendezvous_round},
    {"ask", 64, time_on_fiber, ask_round},
    {"select-messages", 16, time_on_fiber, select_messages_round},
    {"waves", 10000, time_on_fiber, waves_round},
    {"first-wave", 100000, run_first_wave, NULL},
    {"short-connections", 16, time_on_fiber, short_connections_round},
    {"held-lock", 64, time_on_fiber, held_lock_round},
    {"large-items", 64, time_on_fiber, large_items_round},
    {"deep-waits", 0, time_on_fiber, deep_waits_round},
    {"yield", 16, time_on_fiber, yield_round},
    {"spawn", 1000, time_on_fiber, spawn_round},
    {"spawn-values", 1000, time_on_fiber, spawn_values_round},
    {"skynet", 0, time_on_fiber, skynet_round},
    {"n-queens", 0, time_on_fiber, queens_round},
    {"scope", 100, time_on_fiber, scope_round},
    {"ping-pong", 0, time_on_fiber, ping_pong_round},
    {"pipeline", 0, time_on_fiber, pipeline_round},
    {"many-to-many", 4, time_on_fiber, many_to_many_round},
    {"select", 0, time_on_fiber, select_round},
    {"fan-out", 4, time_on_fiber, fan_out_round},
    {"broadcast", 10000, time_on_fiber, broadcast_round},
    {"even-loop", 100000, time_loops, even_loop_round},
    {"uneven-loop", 100000, time_loops, uneven_loop_round},
    {"mutex", 1, time_on_fiber, mutex_round},
    {"rwlock", 64, time_on_fiber, rwlock_round},
    {"semaphore", 64, time_on_fiber, semaphore_round},
    {"call", 0, time_pool_from_thread, submit_call_round},
    {"post", 1, time_pool_from_thread, submit_post_round},
    {"fiber-call", 0, time_pool_from_fiber, fiber_call_round},
    {"fiber-post", 1, time_pool_from_fiber, submit_post_round},
    {"wake", 0, run_wake, NULL},
    {"idle", 0, run_idle, NULL},
    {"trickle", 0, run_trickle, NULL},
    {"timer", 0, run_timer, NULL},
    {"request", 0, run_request, NULL},
    {"timeouts", 100000, run_timeouts, timeouts_round},
    {"unstarted", 100000, run_unstarted, NULL},
    {"parked", 100000, run_parked, NULL},
    {"waiters", 10000, run_waiters, NULL},
    {"spike", 100000, run_spike, NULL},
    {"serve", 0, run_serve, NULL},
    {"serve-stackless", 0, run_serve_stackless, NULL},
    {"keep-alive", 0, run_keep_alive, NULL},
    {"keep-alive-parked", 0, run_keep_alive_parked, NULL},
    {"keep-alive-stream", 0, run_keep_alive_stream, NULL},
    {"file-read", BLOCK_FILE_READERS, run_file_read, file_read_round},
    {"direct-read", BLOCK_FILE_READERS, run_direct_read, file_read_round},
    {"group-commit", LOG_WRITERS, run_group_commit, group_commit_round},
};

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--demo") == 0)
        return print_demo(workloads, COUNT_OF(workloads));
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
