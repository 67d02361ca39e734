#include "core/wait/pause_hook.h"

#include "os/backoff.h"

/* This runs under a slab's lock, where hooks may not take their locks, so it only makes a list. */
static void collect(struct twill_fiber *fiber, void *arg)
{
    struct pause_hook **const list = arg;
    /* A fiber with no saved context has yet to begin, and has its argument in the hook's place. */
    struct pause_hook *const hook = load_relaxed(&fiber->context.sp) ? fiber->pause_hook : NULL;
    if (!hook)
        return;
    hook->fiber = fiber;
    hook->next = *list;
    *list = hook;
}

static bool is_older(const struct pause_hook *one, const struct pause_hook *other)
{
    const twill_time since = load_relaxed(&one->fiber->wait_since);
    const twill_time other_since = load_relaxed(&other->fiber->wait_since);
    return since != other_since ? since < other_since : one->turn < other->turn;
}

static struct pause_hook *merge(struct pause_hook *one, struct pause_hook *other)
{
    struct pause_hook *merged = NULL;
    struct pause_hook **end = &merged;
    while (one && other) {
        struct pause_hook **const older = is_older(one, other) ? &one : &other;
        *end = *older;
        end = &(*older)->next;
        *older = *end;
    }
    *end = one ? one : other;
    return merged;
}

/* A merge sort from the bottom up: runs[n] is empty, or a sorted list of 2^n. */
static struct pause_hook *sort_oldest_first(struct pause_hook *list)
{
    struct pause_hook *runs[64] = {NULL};
    while (list) {
        struct pause_hook *run = list;
        list = run->next;
        run->next = NULL;
        size_t n = 0;
        for (; runs[n]; runs[n++] = NULL)
            run = merge(runs[n], run);
        runs[n] = run;
    }
    for (size_t n = 0; n < ARRAY_LENGTH(runs); n++)
        list = merge(runs[n], list);
    return list;
}

/* Wins the wait, or else waits for its winner, who is a few instructions from resuming it. */
static void settle(struct twill_fiber *fiber)
{
    if (wait_claim(fiber)) {
        fiber->outcome = WAIT_SET_ASIDE;
        store_relaxed(&fiber->wait_stage, STAGE_SET_ASIDE);
        return;
    }
    struct backoff backoff = {0};
    /* Pairs with fiber_wake_from: the hook sees the whole of what the winner gave. */
    while (load_acquire(&fiber->wait_stage) != STAGE_RESUMED)
        backoff_wait(&backoff);
}

static void run_from_innermost(struct pause_hook *hook)
{
    struct twill_fiber *const fiber = hook->fiber;
    const int outcome = fiber->outcome;
    for (; hook; hook = hook->outer) {
        hook->fiber = fiber;
        no_switch_begin();
        if (hook->on_pause)
            hook->on_pause(hook, outcome);
        no_switch_end();
        hook->on_pause = NULL;
    }
}

struct pause_hook *pause_hooks_run(struct scheduler *scheduler)
{
    struct pause_hook *hooks = NULL;
    scheduler_for_each_fiber(scheduler, collect, (void *)&hooks);
    hooks = sort_oldest_first(hooks);
    /* End every wait first, so that no hook passes anything on to another of these fibers. */
    for (struct pause_hook *hook = hooks; hook; hook = hook->next)
        settle(hook->fiber);
    for (struct pause_hook *hook = hooks; hook; hook = hook->next) {
        if (hook->fiber->outcome == WAIT_SET_ASIDE)
            run_from_innermost(hook);
    }
    for (struct pause_hook *hook = hooks; hook; hook = hook->next)
        run_from_innermost(hook);
    return hooks;
}

void pause_hooks_resume(struct pause_hook *hooks)
{
    /* The list stays valid, since a fiber that is resumed cannot run yet. */
    for (struct pause_hook *hook = hooks; hook; hook = hook->next) {
        if (load_relaxed(&hook->fiber->wait_stage) == STAGE_SET_ASIDE)
            wait_resume(hook->fiber);
    }
}
