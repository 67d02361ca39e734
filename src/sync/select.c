/*
 * Select draws among the cases that look ready. If none is ready it puts a waiter on each, all
 * sharing one verdict, so a channel cannot tell it from a plain sleeper and pays nothing for it.
 *
 * Cases that fail one after another may never have been blocked all at once. So before it gives up,
 * a select marks each channel, and then checks that each has stayed blocked since its mark.
 */
#include "sync/select.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "core/sched/observe.h"
#include "os/clock.h"
#include "sync/broadcast.h"
#include "sync/chan/buffered.h"
#include "sync/chan/rendezvous.h"

enum { CASES_ON_STACK = 8, NO_CASE = TWILL_MAX_CASES };

/* A select, during one wait. */
struct sleeper {
    struct pause_hook hook;
    const struct selection *selection;
    uint32_t enqueued;
};

static bool is_on_channel(const twill_case *selected)
{
    return selected->op == TWILL_RECV || selected->op == TWILL_SEND;
}

static enum ring_side side_of(const twill_case *selected)
{
    return selected->op == TWILL_SEND ? RING_SEND : RING_RECV;
}

static ALWAYS_INLINE bool attempt(const struct selection *selection, twill_case *selected)
{
    if (!is_on_channel(selected))
        return selection->context->kinds[selected->op]->attempt(selected);
    const int result = chan_try_transfer(selected->chan, side_of(selected), selected->item);
    if (result == -ETIMEDOUT)
        return false;
    selected->result = result;
    return true;
}

static bool enqueue(const struct selection *selection, twill_case *selected,
                    union case_waiter *waiter, struct twill_fiber *self, bool has_lost)
{
    if (!is_on_channel(selected))
        return selection->context->kinds[selected->op]->enqueue(selected, waiter, self);
    chan_waiter_init(&waiter->chan, selected->item, 1, has_lost);
    /* A select has references to its channels, so it may be served while it still looks at them. */
    chan_waiter_allow_serving(&waiter->chan);
    return chan_is_rendezvous(selected->chan)
               ? rendezvous_enqueue(selected->chan, side_of(selected), &waiter->chan, self)
               : buffered_enqueue(selected->chan, side_of(selected), &waiter->chan, self);
}

static enum case_state dequeue(const struct selection *selection, twill_case *selected,
                               union case_waiter *waiter)
{
    if (!is_on_channel(selected))
        return selection->context->kinds[selected->op]->dequeue(selected, waiter);
    const enum chan_answer answer = waiter->chan.answer;
    if (chan_waiter_is_done(&waiter->chan)) {
        race_acquire(selected->chan);
        selected->result = answer == CHAN_SERVED ? 0 : -EPIPE;
        return CASE_DONE;
    }
    if (chan_is_rendezvous(selected->chan))
        rendezvous_dequeue(selected->chan, side_of(selected), &waiter->chan);
    else
        buffered_dequeue(selected->chan, side_of(selected), &waiter->chan);
    return answer == CHAN_RETRY ? CASE_READY : CASE_WAITING;
}

static twill_case *nth(const struct selection *selection, uint32_t n)
{
    return &selection->cases[selection->order[n]];
}

/* Never false of a case that has been ready since before the call. It is free of hard branches. */
static ALWAYS_INLINE bool may_be_ready(const twill_case *selected)
{
    if (unlikely(!selected->chan) || unlikely(!is_on_channel(selected)))
        return selected->chan != NULL;
    return unlikely(chan_is_rendezvous(selected->chan))
               ? rendezvous_may_be_ready(selected->chan, side_of(selected))
               : !ring_is_blocked(&selected->chan->ring, side_of(selected));
}

static ALWAYS_INLINE uint32_t draw_below(uint32_t limit)
{
    struct worker *const worker = this_worker();
    if (likely(worker))
        return random_below(&worker->random, limit);
    return limit > 1 ? random_below(&(uint64_t){(uint64_t)clock_now()}, limit) : 0;
}

/* Draws among the cases that may be ready until one is, so each is equally likely. */
static ALWAYS_INLINE int attempt_all(const struct selection *selection)
{
    uint16_t *const candidates = selection->order;
    uint32_t left = 0;
    for (uint32_t i = 0; i < selection->count; i++) {
        candidates[left] = (uint16_t)i;
        left += may_be_ready(&selection->cases[i]);
    }
    while (likely(left > 0)) {
        uint16_t *const drawn = &candidates[draw_below(left)];
        const uint16_t index = *drawn;
        if (likely(attempt(selection, &selection->cases[index])))
            return index;
        *drawn = candidates[--left];
    }
    return NO_CASE;
}

/* In a random order, as that decides among cases on one channel. */
static void list_live_cases(struct selection *selection)
{
    uint16_t *const order = selection->order;
    uint32_t live = 0;
    for (uint32_t i = 0; i < selection->count; i++) {
        if (!selection->cases[i].chan)
            continue;
        const uint32_t place = draw_below(live + 1);
        order[live] = (uint16_t)i;
        order[live++] = order[place];
        order[place] = (uint16_t)i;
    }
    selection->live = live;
}

static uint64_t mark(const twill_case *selected)
{
    return chan_is_rendezvous(selected->chan) ? rendezvous_mark(selected->chan, side_of(selected))
                                              : ring_mark(&selected->chan->ring, side_of(selected));
}

static bool stayed_blocked(const twill_case *selected, uint64_t since)
{
    return chan_is_rendezvous(selected->chan)
               ? rendezvous_stayed_blocked(selected->chan, side_of(selected), since)
               : ring_stayed_blocked(&selected->chan->ring, side_of(selected), since);
}

/*
 * Returns the place in `order` of a case that may have been ready, or `live` if at one instant none
 * was. Other kinds keep no history, so all that can be done is to ask them between the two passes.
 */
static uint32_t find_maybe_ready(const struct selection *selection)
{
    for (uint32_t n = 0; n < selection->live; n++) {
        if (is_on_channel(nth(selection, n)))
            selection->waiters[n].mark = mark(nth(selection, n));
    }
    for (uint32_t n = 0; selection->has_others && n < selection->live; n++) {
        if (!is_on_channel(nth(selection, n)) && attempt(selection, nth(selection, n)))
            return n;
    }
    for (uint32_t n = selection->live; n-- > 0;) {
        if (is_on_channel(nth(selection, n)) &&
            !stayed_blocked(nth(selection, n), selection->waiters[n].mark))
            return n;
    }
    return selection->live;
}

/* For a select whose cases have each failed. Returns -ETIMEDOUT, or a case that it did perform. */
static int give_up(const struct selection *selection)
{
    for (uint32_t n; selection->live > 1 && (n = find_maybe_ready(selection)) < selection->live;) {
        const uint16_t index = selection->order[n];
        if (!is_on_channel(&selection->cases[index]) ||
            attempt(selection, &selection->cases[index]))
            return index;
        /* The last case is marked last and checked first, so a busy one does best there. */
        memmove(&selection->order[n], &selection->order[n + 1],
                (selection->live - 1 - n) * sizeof index);
        selection->order[selection->live - 1] = index;
    }
    return -ETIMEDOUT;
}

static void on_pause(struct pause_hook *hook, int outcome)
{
    (void)outcome;
    const struct sleeper *const sleeper = container_of(hook, struct sleeper, hook);
    for (uint32_t n = 0; n < sleeper->enqueued; n++) {
        const twill_case *const selected = nth(sleeper->selection, n);
        if (is_on_channel(selected) && !chan_is_rendezvous(selected->chan))
            buffered_pass_wake_on(selected->chan, side_of(selected),
                                  &sleeper->selection->waiters[n].chan);
    }
}

/* Enqueues the cases until one may be ready, and sleeps if none is. Returns 0 or an error. */
static int enqueue_and_block(struct sleeper *sleeper, twill_time deadline, int lost)
{
    const struct selection *const selection = sleeper->selection;
    const struct worker *const worker = this_worker();
    struct twill_fiber *const self = wait_self_on(worker);
    pause_hook_push(worker, self, &sleeper->hook, on_pause);
    wait_prepare_on(worker, self, WAIT_UNTIL_SIGNALLED, WAIT_SELECT, selection);
    bool must_wait = true;
    uint32_t n = 0;
    for (; must_wait && n < selection->live; n++)
        must_wait = enqueue(selection, nth(selection, n), &selection->waiters[n], self,
                            selection->order[n] == lost);
    sleeper->enqueued = n;
    int error = 0;
    if (must_wait || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    (void)pause_hook_pop(self, &sleeper->hook);
    return error == WAIT_SET_ASIDE ? 0 : error;
}

/*
 * Returns the case performed, an error, or NO_CASE if they should all be tried again. `*lost` is
 * the case that last woke the select in vain.
 */
static int wait_once(const struct selection *selection, twill_time deadline, int *lost)
{
    struct sleeper sleeper;
    sleeper.selection = selection;
    const int error = enqueue_and_block(&sleeper, deadline, *lost);
    int winner = NO_CASE;
    bool is_done = false;
    for (uint32_t n = 0; n < sleeper.enqueued; n++) {
        const enum case_state state = dequeue(selection, nth(selection, n), &selection->waiters[n]);
        if (state != CASE_WAITING) {
            winner = selection->order[n];
            is_done = state == CASE_DONE;
        }
    }
    if (unlikely(error == WAIT_CRASHED))
        return error;
    /* The case that woke us goes first, so its channel's wake is never spent on another. */
    if (winner != NO_CASE && (is_done || attempt(selection, &selection->cases[winner])))
        return winner;
    if (winner != NO_CASE)
        *lost = winner;
    return error ? error : NO_CASE;
}

static void for_each_channel(const struct selection *selection, void (*visit)(struct twill_chan *))
{
    for (uint32_t i = 0; i < selection->count; i++) {
        if (selection->cases[i].chan && is_on_channel(&selection->cases[i]))
            visit(selection->cases[i].chan);
    }
}

static int wait_for_any(struct selection *selection, twill_time deadline)
{
    /* A partner that serves one case knows that we are done, and may free any of the channels. */
    for_each_channel(selection, chan_retain);
    int lost = NO_CASE;
    int chosen;
    while ((chosen = wait_once(selection, deadline, &lost)) == NO_CASE &&
           (chosen = attempt_all(selection)) == NO_CASE)
        list_live_cases(selection);
    if (chosen == -ETIMEDOUT)
        chosen = give_up(selection);
    for_each_channel(selection, chan_release);
    return chosen;
}

/* For a select whose cases have each failed. */
static NOINLINE int wait_or_give_up(struct selection selection, twill_time deadline)
{
    union case_waiter on_stack[CASES_ON_STACK];
    if (!selection.waiters)
        selection.waiters = on_stack;
    list_live_cases(&selection);
    return deadline == TWILL_NOWAIT ? give_up(&selection) : wait_for_any(&selection, deadline);
}

static NOINLINE void hold_others(const struct case_kind *const *kinds, twill_case *cases,
                                 uint32_t count, bool retains)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct case_kind *const kind =
            cases[i].chan && !is_on_channel(&cases[i]) ? kinds[cases[i].op] : NULL;
        if (kind && kind->retain)
            (retains ? kind->retain : kind->release)(&cases[i]);
    }
}

static ALWAYS_INLINE int perform_one(const struct selection *selection, twill_time deadline)
{
    const int error = likely(wait_enter_fast()) ? 0 : wait_enter(deadline);
    if (unlikely(error))
        return error;
    const int chosen = attempt_all(selection);
    return likely(chosen != NO_CASE) ? chosen : wait_or_give_up(*selection, deadline);
}

static ALWAYS_INLINE int select_among(struct selection selection, twill_time deadline)
{
    for (uint32_t i = 0; i < selection.count; i++) {
        const twill_case *const selected = &selection.cases[i];
        if (likely(is_on_channel(selected) && selected->item))
            continue;
        const bool needs_item = is_on_channel(selected) || selected->op == TWILL_BROADCAST;
        if (selected->op < TWILL_RECV || selected->op >= CASE_OPS ||
            (selected->chan && needs_item && !selected->item))
            return -EINVAL;
        selection.has_others |= !is_on_channel(selected);
    }
    if (unlikely(selection.has_others))
        hold_others(selection.context->kinds, selection.cases, selection.count, true);
    const int chosen = perform_one(&selection, deadline);
    if (unlikely(selection.has_others))
        hold_others(selection.context->kinds, selection.cases, selection.count, false);
    wait_stop_if_crashed(chosen);
    return chosen;
}

static NOINLINE int select_among_many(twill_case *cases, size_t n, twill_time deadline,
                                      const struct select_context *context)
{
    union case_waiter *const waiters = memory_alloc(n * (sizeof *waiters + sizeof(uint16_t)));
    if (!waiters)
        return -ENOMEM;
    hook_object_created(waiters, free);
    uint16_t *const order = (uint16_t *)(void *)(waiters + n);
    const int chosen = select_among(
        (struct selection){context, cases, order, waiters, .count = (uint32_t)n}, deadline);
    hook_object_freed(waiters);
    free(waiters);
    return chosen;
}

void select_abandon(const struct selection *selection)
{
    for_each_channel(selection, chan_abandon);
    for (uint32_t n = 0; n < selection->live; n++) {
        if (nth(selection, n)->op == TWILL_BROADCAST)
            subscriber_abandon(nth(selection, n)->subscriber);
    }
}

STARTS_LINE int select_run(twill_case *cases, size_t n, twill_time deadline,
                           const struct select_context *context)
{
    if (unlikely(!cases && n > 0) || unlikely(n > TWILL_MAX_CASES))
        return -EINVAL;
    if (unlikely(n > CASES_ON_STACK))
        return select_among_many(cases, n, deadline, context);
    uint16_t order[CASES_ON_STACK];
    return select_among((struct selection){context, cases, order, .count = (uint32_t)n}, deadline);
}
