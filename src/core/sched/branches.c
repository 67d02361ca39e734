#include "core/sched/branches.h"

#include "base/tuning.h"

/* Kept in a fiber's `outcome`, which has no other use until it first waits. */
enum { BRANCH_ENDS, BRANCH_GOES_ON };

/* Oldest first. */
static void push_branch(struct tier *tier, void *const fibers[], uint32_t count, bool forks)
{
    for (uint32_t i = 0; i < count; i++) {
        struct twill_fiber *const fiber = fibers[i];
        fiber->outcome = i + 1 < count ? BRANCH_GOES_ON : BRANCH_ENDS;
        tier_push(tier, forks ? SOURCE_FORKS : SOURCE_BRANCHES, fiber);
    }
}

/* Moves the first branch of one of this worker's sources, or `most` of it. True if it goes on. */
static bool move_branch(struct tier *tier, enum source to, enum source from, uint32_t most)
{
    for (struct twill_fiber *fiber; (fiber = deque_shift(tier_deque(tier, from)));) {
        const bool goes_on = fiber->outcome == BRANCH_GOES_ON;
        tier_push(tier, to, fiber);
        if (!goes_on || --most == 0)
            return goes_on;
    }
    return false;
}

uint32_t branches_steal_one(struct tier *tier, struct tier *victim, enum source source)
{
    uint32_t count = 0;
    for (void *item; deque_steal(tier_deque(victim, source), &item, 1);) {
        struct twill_fiber *const fiber = item;
        const bool goes_on = fiber->outcome == BRANCH_GOES_ON;
        tier_push(tier, source, fiber);
        if (++count == LONGEST_BRANCH || !goes_on)
            break;
    }
    return count;
}

uint32_t branches_steal_all(struct tier *tier, struct tier *victim)
{
    uint32_t count = 0;
    for (enum source source = SOURCE_BRANCHES; branches_are_in(source); source++) {
        for (uint32_t batch = 1; batch > 0; count += batch)
            batch = tier_steal(tier, source, victim, source);
    }
    void *fibers[LONGEST_BRANCH];
    uint32_t length = 0;
    for (uint32_t batch = 1; batch > 0 && length < LONGEST_BRANCH; length += batch) {
        batch =
            deque_steal(tier_deque(victim, SOURCE_FRESH), fibers + length, LONGEST_BRANCH - length);
    }
    push_branch(tier, fibers, length, load_relaxed(&victim->branches.fresh_forks));
    return count + length;
}

/* Takes up to `count` off the top of `fresh`, oldest first, and returns how many. */
static uint32_t take_newest(struct tier *tier, void *fibers[], uint32_t count)
{
    uint32_t first = count;
    while (first > 0 && (fibers[first - 1] = deque_pop(tier_deque(tier, SOURCE_FRESH))))
        first--;
    for (uint32_t i = first; i < count && first > 0; i++)
        fibers[i - first] = fibers[i];
    return count - first;
}

/* A longer stack is a batch of work, and stays where it is. */
static void shelve(struct tier *tier, uint32_t count, bool forks)
{
    void *fibers[LONGEST_BRANCH];
    if (count <= LONGEST_BRANCH)
        push_branch(tier, fibers, take_newest(tier, fibers, count), forks);
}

void branches_shelve_fresh(struct tier *tier)
{
    shelve(tier, tier_length_of(tier, SOURCE_FRESH), load_relaxed(&tier->branches.fresh_forks));
}

bool branches_resume(struct tier *tier, enum source source, twill_time now)
{
    if (tier_length_of(tier, SOURCE_FRESH) == 0)
        store_relaxed(&tier->branches.fresh_forks, source == SOURCE_FORKS);
    const bool ages = source == SOURCE_BRANCHES || now >= tier->branches.forks_aging.due_at;
    return move_branch(tier, SOURCE_FRESH, source, ages ? 1 : LONGEST_BRANCH) && ages;
}

static void collect(struct tier *tier, enum source source, uint32_t count, bool forks)
{
    if (!branches_grow_in(source)) {
        void *fibers[LARGEST_BURST];
        const uint32_t taken = count <= LARGEST_BURST ? take_newest(tier, fibers, count) : 0;
        for (uint32_t i = 0; i < taken; i++)
            tier_push(tier, SOURCE_SPAWNED, fibers[i]);
    } else if (count < tier_length_of(tier, SOURCE_FRESH) ||
               tier_occupied(tier) & TIER_STACKS & ~(1U << SOURCE_FRESH)) {
        shelve(tier, count, forks);
    } else {
        /* It is the only stack, and so is best left to the plain order. */
        store_relaxed(&tier->branches.fresh_forks, forks);
    }
}

/* Whether, since the last call, this worker has run `fresh` to its end and begun another stack. */
static bool stack_is_new(struct tier *tier)
{
    struct deque *const fresh = tier_deque(tier, SOURCE_FRESH);
    struct branches *const branches = &tier->branches;
    const uint32_t place = deque_end(fresh) - deque_span(fresh);
    const struct twill_fiber *const oldest = deque_peek(fresh);
    /* A steal changes the place too. */
    const bool is_new = place == branches->oldest_place && oldest != branches->oldest;
    branches->oldest_place = place;
    branches->oldest = oldest;
    return is_new;
}

static void adjust_rest(struct aging *aging, bool met_fork, twill_time now)
{
    aging->period =
        met_fork ? MIN(2 * aging->period + TIME_SLICE, LONGEST_AGING_PERIOD) : aging->period / 4;
    aging->due_at = met_fork ? now + aging->period : 0;
}

void branches_end_visit(struct tier *tier, enum source source, uint32_t floor, bool has_aged,
                        twill_time now)
{
    const uint32_t left_over =
        MIN(deque_end(tier_deque(tier, SOURCE_FRESH)) - floor, tier_length_of(tier, SOURCE_FRESH));
    const bool forks = has_aged ? left_over > 1 : source == SOURCE_FORKS;
    if (has_aged && forks && source == SOURCE_BRANCHES)
        (void)move_branch(tier, SOURCE_FORKS, SOURCE_BRANCHES, LONGEST_BRANCH);
    if (left_over > 0)
        collect(tier, source, left_over, forks);
    if (branches_are_in(source) && tier_length_of(tier, SOURCE_FRESH) == 0)
        store_relaxed(&tier->branches.fresh_forks, false);
    if (has_aged && source == SOURCE_FORKS)
        adjust_rest(&tier->branches.forks_aging, forks, now);
    if (source == SOURCE_OLDEST) {
        adjust_rest(&tier->branches.fresh_aging, forks, now);
        store_relaxed(&tier->branches.fresh_forks, forks);
        (void)stack_is_new(tier);
    }
}

bool branches_may_age(struct tier *tier, twill_time now)
{
    struct aging *const aging = &tier->branches.fresh_aging;
    if (tier_length_of(tier, SOURCE_FRESH) <= 1)
        return false;
    if (now < aging->due_at && stack_is_new(tier))
        aging->due_at = now;
    return now >= aging->due_at;
}
