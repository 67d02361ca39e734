/*
 * Select tries its cases in a random order. If none is ready it puts a waiter on each, all sharing
 * one verdict, so a channel cannot tell it from a plain sleeper and pays nothing for it.
 */
#include "sync/select.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "os/clock.h"
#include "sched/notes.h"
#include "sync/buffered_one.h"
#include "sync/rendezvous.h"

enum { HANDFUL = 8, NO_CASE = TWILL_MAX_CASES };

static bool is_on_channel(const twill_case *selected)
{
    return selected->op == TWILL_RECV || selected->op == TWILL_SEND;
}

static enum ring_side side_of(const twill_case *selected)
{
    return selected->op == TWILL_SEND ? RING_SEND : RING_RECV;
}

static bool attempt(twill_case *selected)
{
    if (!is_on_channel(selected))
        return descriptor_case_kind.attempt(selected);
    struct twill_chan *const chan = selected->chan;
    int result;
    if (chan_is_rendezvous(chan))
        result = chan_status(
            rendezvous_transfer(chan, side_of(selected), selected->item, 1, TWILL_NOWAIT));
    else if (selected->op == TWILL_SEND)
        result = buffered_transfer_one(chan, RING_SEND, selected->item, TWILL_NOWAIT);
    else
        result = buffered_transfer_one(chan, RING_RECV, selected->item, TWILL_NOWAIT);
    if (result == -ETIMEDOUT)
        return false;
    selected->result = result;
    return true;
}

static bool enlist(twill_case *selected, union case_waiter *waiter, struct twill_fiber *self)
{
    if (!is_on_channel(selected))
        return descriptor_case_kind.enlist(selected, waiter, self);
    chan_waiter_init(&waiter->chan, selected->item, 1);
    return chan_is_rendezvous(selected->chan)
               ? rendezvous_enlist(selected->chan, side_of(selected), &waiter->chan, self)
               : buffered_enlist(selected->chan, side_of(selected), &waiter->chan, self);
}

static enum case_state leave(twill_case *selected, union case_waiter *waiter)
{
    if (!is_on_channel(selected))
        return descriptor_case_kind.leave(selected, waiter);
    const enum chan_answer answer = waiter->chan.answer;
    if (answer == CHAN_SERVED || answer == CHAN_CLOSED) {
        race_acquire(selected->chan);
        selected->result = answer == CHAN_SERVED ? 0 : -EPIPE;
        return CASE_DONE;
    }
    if (chan_is_rendezvous(selected->chan))
        rendezvous_leave(selected->chan, side_of(selected), &waiter->chan);
    else
        buffered_leave(selected->chan, side_of(selected), &waiter->chan);
    return answer == CHAN_TRY_AGAIN ? CASE_READY : CASE_WAITING;
}

static twill_case *nth(const struct selection *selection, uint32_t n)
{
    return &selection->cases[selection->order[n]];
}

/* A Fisher-Yates shuffle that stops at the first ready case, so each is equally likely. */
static int attempt_all(const struct selection *selection)
{
    struct worker *const worker = this_worker();
    uint64_t thread_random = worker ? 0 : (uint64_t)clock_now();
    uint64_t *const random = worker ? &worker->random : &thread_random;
    for (uint32_t n = 0; n < selection->live; n++) {
        const uint32_t left = selection->live - n;
        uint16_t *const drawn = &selection->order[n + (left > 1 ? random_below(random, left) : 0)];
        const uint16_t index = *drawn;
        *drawn = selection->order[n];
        selection->order[n] = index;
        if (attempt(&selection->cases[index]))
            return index;
    }
    return NO_CASE;
}

/* Returns the case performed, an error, or NO_CASE if they should all be tried again. */
static int wait_once(const struct selection *selection, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_SELECT, selection);
    uint32_t enlisted = 0;
    bool must_wait = true;
    for (; must_wait && enlisted < selection->live; enlisted++)
        must_wait = enlist(nth(selection, enlisted), &selection->waiters[enlisted], self);
    int error = 0;
    if (must_wait || !wait_withdraw(self)) {
        for (uint32_t n = 0; n < enlisted; n++) {
            if (is_on_channel(nth(selection, n)))
                buffered_allow_serving(&selection->waiters[n].chan);
        }
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    }
    int winner = NO_CASE;
    bool is_done = false;
    for (uint32_t n = 0; n < enlisted; n++) {
        const enum case_state state = leave(nth(selection, n), &selection->waiters[n]);
        if (state != CASE_WAITING) {
            winner = selection->order[n];
            is_done = state == CASE_DONE;
        }
    }
    /* The case that woke us goes first, so its channel's wake is never spent on another. */
    if (winner != NO_CASE && (is_done || attempt(&selection->cases[winner])))
        return winner;
    return error ? error : NO_CASE;
}

static void for_each_channel(const struct selection *selection, void (*visit)(struct twill_chan *))
{
    for (uint32_t n = 0; n < selection->live; n++) {
        if (is_on_channel(nth(selection, n)))
            visit(nth(selection, n)->chan);
    }
}

static int wait_for_any(const struct selection *selection, twill_time deadline)
{
    /* A partner that serves one case knows that we are done, and may free any of the channels. */
    for_each_channel(selection, chan_hold);
    int chosen;
    while ((chosen = wait_once(selection, deadline)) == NO_CASE &&
           (chosen = attempt_all(selection)) == NO_CASE) {
    }
    for_each_channel(selection, chan_let_go);
    return chosen;
}

static void for_each_descriptor(const struct selection *selection, void (*visit)(twill_case *))
{
    for (uint32_t n = 0; n < selection->live; n++) {
        if (!is_on_channel(nth(selection, n)))
            visit(nth(selection, n));
    }
}

static int perform_one(const struct selection *selection, twill_time deadline)
{
    const int error = wait_enter(deadline);
    if (error)
        return error;
    const int chosen = attempt_all(selection);
    if (chosen != NO_CASE)
        return chosen;
    return deadline == TWILL_NOWAIT ? -ETIMEDOUT : wait_for_any(selection, deadline);
}

static int select_among(struct selection *selection, size_t count, twill_time deadline)
{
    bool has_descriptors = false;
    for (size_t i = 0; i < count; i++) {
        const twill_case *const selected = &selection->cases[i];
        if (selected->op < TWILL_RECV || selected->op > TWILL_POLLFD ||
            (selected->chan && is_on_channel(selected) && !selected->item))
            return -EINVAL;
        if (selected->chan)
            selection->order[selection->live++] = (uint16_t)i;
        has_descriptors |= !is_on_channel(selected);
    }
    if (has_descriptors)
        for_each_descriptor(selection, descriptor_case_kind.hold);
    const int chosen = perform_one(selection, deadline);
    if (has_descriptors)
        for_each_descriptor(selection, descriptor_case_kind.let_go);
    return chosen;
}

int twill_select(twill_case *cases, size_t n, twill_time deadline)
{
    if ((!cases && n > 0) || n > TWILL_MAX_CASES)
        return -EINVAL;
    if (n <= HANDFUL) {
        uint16_t order[HANDFUL];
        union case_waiter waiters[HANDFUL];
        return select_among(&(struct selection){cases, order, waiters, 0}, n, deadline);
    }
    union case_waiter *const waiters = memory_alloc(n * (sizeof *waiters + sizeof(uint16_t)));
    if (!waiters)
        return -ENOMEM;
    note_made(waiters, free);
    uint16_t *const order = (uint16_t *)(void *)(waiters + n);
    const int chosen = select_among(&(struct selection){cases, order, waiters, 0}, n, deadline);
    note_gone(waiters);
    free(waiters);
    return chosen;
}
