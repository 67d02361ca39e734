#include "run.h"

#include <signal.h>

#include "buffers.h"
#include "bulk.h"
#include "companion.h"
#include "link.h"
#include "settle.h"

#define BRIEF_WAIT (200 * TWILL_US)

struct run {
    const struct plan *plan;
    const struct way *way;
    const struct outcome *expected; /* NULL in the reference's own run */
    struct outcome *outcomes;
    struct world world;
    size_t mismatch;
};

static atomic_uint size_signals;
static atomic_uint pipe_signals;

static void count_signal(int number)
{
    atomic_fetch_add(number == SIGXFSZ ? &size_signals : &pipe_signals, 1);
}

static void take_signals(struct outcome *outcome)
{
    outcome->size_signals = atomic_exchange(&size_signals, 0);
    outcome->pipe_signals = atomic_exchange(&pipe_signals, 0);
}

void run_prepare(void)
{
    const struct sigaction action = {.sa_handler = count_signal, .sa_flags = SA_RESTART};
    CHECK_OK(sigaction(SIGXFSZ, &action, NULL));
    CHECK_OK(sigaction(SIGPIPE, &action, NULL));
    buffers_prepare();
}

static twill_time deadline_after(enum patience patience)
{
    if (patience == PATIENCE_NONE || patience == PATIENCE_ENDLESS)
        return patience == PATIENCE_NONE ? TWILL_NOWAIT : TWILL_FOREVER;
    return twill_after(patience == PATIENCE_BRIEF ? BRIEF_WAIT : LONG_WAIT);
}

/* The reference never waits. From its outcome, the others know whether a wait would ever end. */
static twill_time deadline_of(const struct run *run, size_t index)
{
    if (!run->expected)
        return TWILL_NOWAIT;
    const struct step *const step = &run->plan->steps[index];
    const ssize_t result = run->expected[index].result;
    const bool fills_link = (step->call == CALL_WRITE || step->call == CALL_WRITEV) &&
                            handle_is_stream(&run->world.slots[step->slot]) && result >= 0 &&
                            (size_t)result < step_length(step);
    const bool times_out = result == -ETIMEDOUT || fills_link || step->call == CALL_FLOOD;
    return deadline_after(times_out && step->patience > PATIENCE_BRIEF ? PATIENCE_BRIEF
                                                                       : step->patience);
}

/*
 * A deadline may end a call on a file before it has begun, or a read where the page cache ends, and
 * TWILL_NOWAIT may move only a part. The rest is then asked for again, so the two calls together
 * have to do what the system call did.
 */
static ssize_t finish_hurried_call(const struct run *run, size_t index, struct request *request,
                                   ssize_t result)
{
    const struct step *const step = &run->plan->steps[index];
    const ssize_t expected = run->expected[index].result;
    const bool may_stop_short = step_has(step, READS) || step->patience == PATIENCE_NONE;
    request->deadline = deadline_after(PATIENCE_LONG);
    if (result == -ETIMEDOUT && expected != -ETIMEDOUT)
        return run->way->call(request);
    if (result <= 0 || result >= expected || !may_stop_short || step->call == CALL_TRANSFER)
        return result;
    request_advance(request, (size_t)result);
    const ssize_t rest = run->way->call(request);
    return rest < 0 ? rest : result + rest;
}

static void call_on_handle(struct run *run, size_t index)
{
    const struct step *const step = &run->plan->steps[index];
    struct outcome *const outcome = &run->outcomes[index];
    struct iovec vector[MOST_PIECES];
    buffers_lay_out(step, vector);
    struct request request = {.call = step->call,
                              .handle = &run->world.slots[step->slot],
                              .other = &run->world.slots[step->other],
                              .flags = step->flags,
                              .offset = step->offset,
                              .message = {.msg_iov = vector, .msg_iovlen = step->pieces},
                              .deadline = deadline_of(run, index)};
    outcome->result = run->way->call(&request);
    if (run->expected && step->patience <= PATIENCE_BRIEF &&
        (request.handle->kind == HANDLE_FILE || request.handle->kind == HANDLE_DEVICE ||
         step->call == CALL_TRANSFER))
        outcome->result = finish_hurried_call(run, index, &request, outcome->result);
    if (outcome->result >= 0 && step_has(step, READS)) {
        outcome->digest = buffers_digest(step, (size_t)outcome->result);
        outcome->message_flags = request.message.msg_flags;
    }
}

static void call_in_bulk(struct run *run, size_t index)
{
    const struct step *const step = &run->plan->steps[index];
    struct outcome *const outcome = &run->outcomes[index];
    const twill_time patiently = deadline_after(run->expected ? PATIENCE_LONG : PATIENCE_ENDLESS);
    outcome->digest = world_drain(&run->world, 1 - step->slot, 0);
    outcome->result = step->call == CALL_RELAY
                          ? bulk_relay(&run->world, step, patiently)
                          : bulk_flood(&run->world, step, deadline_of(run, index), patiently);
}

static void make_call(struct run *run, size_t index)
{
    const struct step *const step = &run->plan->steps[index];
    struct outcome *const outcome = &run->outcomes[index];
    outcome->was_made = true;
    if (step_has(step, GOES_BESIDE))
        outcome->result = world_act(&run->world, step);
    else if (step_has(step, MAKES_HANDLE))
        outcome->result = world_open(&run->world, step, deadline_of(run, index));
    else if (step->call == CALL_CLOSE)
        outcome->result = world_close(&run->world, step->slot);
    else if (step->call == CALL_RELAY || step->call == CALL_FLOOD)
        call_in_bulk(run, index);
    else
        call_on_handle(run, index);
}

/* Whether the step after this one is a read that would wait, and that this one wakes. */
static bool wakes_next(const struct run *run, size_t index)
{
    if (!run->expected || index + 1 == run->plan->length)
        return false;
    const struct step *const read = &run->plan->steps[index + 1];
    const struct outcome *const outcome = &run->expected[index + 1];
    return read->starts_early && index > 0 && run->expected[index].was_made && outcome->was_made &&
           outcome->result != -ETIMEDOUT &&
           run->expected[index - 1].state.slots[read->slot].events == 0;
}

struct early_read {
    struct run *run;
    size_t index;
};

static int read_early(void *arg)
{
    const struct early_read *const read = arg;
    make_call(read->run, read->index);
    return 0;
}

static void make_call_with_reader(struct run *run, size_t index)
{
    struct early_read read = {run, index + 1};
    struct companion reader;
    companion_start(&reader, read_early, &read);
    make_call(run, index);
    companion_join(&reader);
}

static bool sent_datagram(const struct step *step, ssize_t result)
{
    return step->slot < LINK_ENDS && step_has(step, WRITES) &&
           (result > 0 || (result == 0 && step->call == CALL_SENDMSG));
}

/* Makes the step, and the next too if that starts early. Returns the index of the last. */
static size_t make_step(struct run *run, size_t index)
{
    struct world *const world = &run->world;
    const struct step *const step = &run->plan->steps[index];
    if (!world_allows(world, step))
        return index;
    const bool closes_end = step->call == CALL_CLOSE && step->slot < LINK_ENDS;
    const bool resets =
        closes_end && world->link == LINK_TCP && link_close_resets(world->slots[step->slot].fd);
    const bool has_reader = wakes_next(run, index);
    if (has_reader)
        make_call_with_reader(run, index);
    else
        make_call(run, index);

    if (closes_end || (step->call == CALL_SHUTDOWN && run->outcomes[index].result == 0))
        world->link_is_whole = false;
    if (world->link == LINK_TCP)
        link_settle_tcp(world->slots, resets);
    if (world->link == LINK_UDP && !has_reader && sent_datagram(step, run->outcomes[index].result))
        link_await_datagram(&world->slots[1 - step->slot]);
    return index + has_reader;
}

static bool matches_now(struct run *run, size_t index)
{
    run->outcomes[index].state = world_observe(&run->world);
    return !run->expected || !outcomes_differ(&run->expected[index], &run->outcomes[index], NULL);
}

static bool ends_of_closes_match(const struct run *run, size_t index)
{
    const struct world_state *const expected = &run->expected[index].state;
    const struct world_state state = world_observe(&run->world);
    bool match = state.free_blocks == expected->free_blocks;
    for (size_t slot = 0; slot < SLOTS; slot++)
        match &= state.slots[slot].events == expected->slots[slot].events;
    return match;
}

/* Looks at the world after the steps from first to last, and notes the first that went wrong. */
static void judge(struct run *run, size_t first, size_t last)
{
    const struct step *const step = &run->plan->steps[first];
    struct outcome *const outcome = &run->outcomes[first];
    /* The worker that submitted a write gets its signal, and another may run the fiber first. */
    if (run->expected && outcome->result == run->expected[first].result)
        (void)SETTLE_UNTIL(size_signals >= run->expected[first].size_signals);
    take_signals(outcome);
    if (last != first) {
        /* No state between the two can be seen. */
        outcome->state = run->expected[first].state;
        if (outcomes_differ(&run->expected[first], outcome, NULL)) {
            run->mismatch = first;
            return;
        }
    }
    /* A ring, or another thread's epoll_wait, may hold a file for a moment after it is closed. */
    if (run->expected && (step->call == CALL_CLOSE || step_has(step, MAKES_HANDLE)) &&
        run->outcomes[last].result == run->expected[last].result)
        (void)SETTLE_UNTIL(ends_of_closes_match(run, last));
    if (!matches_now(run, last))
        run->mismatch = last;
}

/* Makes the latest steps the test's detail, so that a hang or a failed check shows them too. */
static void note_progress(const struct run *run, size_t index)
{
    enum { SHOWN = 12 };
    static char text[SHOWN * 128];
    const size_t end = index + 1 + wakes_next(run, index);
    FILE *const out = fmemopen(text, sizeof text, "w");
    CHECK(out);
    fprintf(out, "plan %zu, by way of %s, at the last of:", run->plan->number, run->way->name);
    for (size_t i = end > SHOWN ? end - SHOWN : 0; i < end; i++) {
        fputs("\n  ", out);
        step_print(out, &run->plan->steps[i]);
    }
    CHECK_OK(fclose(out));
    test_set_detail(text);
}

static int carry_out(void *arg)
{
    struct run *const run = arg;
    const size_t length = run->plan->length;
    world_begin(&run->world, run->plan, run->way);
    for (size_t index = 0; index < length && run->mismatch == NO_MISMATCH;) {
        note_progress(run, index);
        const size_t last = make_step(run, index);
        judge(run, index, last);
        index = last + 1;
    }
    run->outcomes[length].digest = world_end(&run->world);
    test_set_detail("");
    take_signals(&run->outcomes[length]);
    if (run->expected && run->mismatch == NO_MISMATCH &&
        outcomes_differ(&run->expected[length], &run->outcomes[length], NULL))
        run->mismatch = length;
    return 0;
}

void run_reference(const struct plan *plan, struct transcript *transcript)
{
    *transcript = (struct transcript){0};
    struct run run = {plan, &reference_way, NULL, transcript->outcomes, .mismatch = NO_MISMATCH};
    CHECK_OK(carry_out(&run));
}

size_t run_against(const struct plan *plan, const struct way *way,
                   const struct transcript *expected, struct transcript *got)
{
    *got = (struct transcript){0};
    struct run run = {plan, way, expected->outcomes, got->outcomes, .mismatch = NO_MISMATCH};
    way->host(plan->number, carry_out, &run);
    return run.mismatch;
}
