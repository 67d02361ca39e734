/* twill's side of each workload. bench/README.md says what each one does. */
#ifndef BENCH_TWILL_WORKLOADS_H
#define BENCH_TWILL_WORKLOADS_H

#include "harness.h"

#include <twill.h>

/* Ends the program if a twill call failed. */
#define MUST(call) must_succeed((call), #call)

static inline void must_succeed(ssize_t result, const char *call)
{
    if (__builtin_expect(result < 0, 0))
        bench_exit(1, call, (int)-result);
}

/* support.c */
void run_on_fiber(struct bench *bench, twill_fn fn);
int time_rounds_here(void *bench);
void time_on_fiber(struct bench *bench);
twill_runtime *start_pool(unsigned workers);
twill_chan *new_channel(size_t item_size, size_t capacity);
twill_chan *new_word_channel(size_t capacity);
twill_fiber **spawn_group(size_t count, twill_fn fn, void *arg);
void join_group(twill_fiber **fibers, size_t count);

/* round_trips.c */
uint64_t timed_round_trip_round(const struct bench *bench, uint64_t repeats);
uint64_t rendezvous_round(const struct bench *bench, uint64_t repeats);
uint64_t deep_waits_round(const struct bench *bench, uint64_t repeats);

/* inboxes.c */
uint64_t ask_round(const struct bench *bench, uint64_t repeats);
uint64_t select_messages_round(const struct bench *bench, uint64_t repeats);
uint64_t large_items_round(const struct bench *bench, uint64_t repeats);

/* connections.c */
uint64_t short_connections_round(const struct bench *bench, uint64_t repeats);

/* fibers.c */
uint64_t yield_round(const struct bench *bench, uint64_t repeats);
uint64_t spawn_round(const struct bench *bench, uint64_t repeats);
uint64_t spawn_values_round(const struct bench *bench, uint64_t repeats);
uint64_t skynet_round(const struct bench *bench, uint64_t repeats);
uint64_t queens_round(const struct bench *bench, uint64_t repeats);
uint64_t scope_round(const struct bench *bench, uint64_t repeats);

/* channels.c */
uint64_t ping_pong_round(const struct bench *bench, uint64_t repeats);
uint64_t pipeline_round(const struct bench *bench, uint64_t repeats);
uint64_t many_to_many_round(const struct bench *bench, uint64_t repeats);
uint64_t select_round(const struct bench *bench, uint64_t repeats);
uint64_t fan_out_round(const struct bench *bench, uint64_t repeats);

/* broadcast.c */
uint64_t broadcast_round(const struct bench *bench, uint64_t repeats);

/* loops.c */
void time_loops(struct bench *bench);
uint64_t even_loop_round(const struct bench *bench, uint64_t repeats);
uint64_t uneven_loop_round(const struct bench *bench, uint64_t repeats);

/* locks.c */
uint64_t mutex_round(const struct bench *bench, uint64_t repeats);
uint64_t held_lock_round(const struct bench *bench, uint64_t repeats);
uint64_t rwlock_round(const struct bench *bench, uint64_t repeats);
uint64_t semaphore_round(const struct bench *bench, uint64_t repeats);

/* pool.c */
void time_pool_from_thread(struct bench *bench);
void time_pool_from_fiber(struct bench *bench);
uint64_t fiber_call_round(const struct bench *bench, uint64_t repeats);
void run_wake(struct bench *bench);
void run_idle(struct bench *bench);
void run_trickle(struct bench *bench);

/* probes.c */
void run_timer(struct bench *bench);
void run_request(struct bench *bench);

/* crowds.c */
uint64_t waves_round(const struct bench *bench, uint64_t repeats);
void run_first_wave(struct bench *bench);
void run_unstarted(struct bench *bench);
void run_parked(struct bench *bench);
void run_waiters(struct bench *bench);
void run_spike(struct bench *bench);

/* timeouts.c */
void run_timeouts(struct bench *bench);
uint64_t timeouts_round(const struct bench *bench, uint64_t repeats);

/* servers.c */
void run_serve(struct bench *bench);
void run_serve_stackless(struct bench *bench);
void run_keep_alive(struct bench *bench);
void run_keep_alive_parked(struct bench *bench);
void run_keep_alive_stream(struct bench *bench);

/* files.c */
void run_file_read(struct bench *bench);
void run_direct_read(struct bench *bench);
uint64_t file_read_round(const struct bench *bench, uint64_t repeats);

/* commits.c */
void run_group_commit(struct bench *bench);
uint64_t group_commit_round(const struct bench *bench, uint64_t repeats);

/* demo.c */
int print_demo(const struct bench_workload *workloads, size_t count);

#endif
