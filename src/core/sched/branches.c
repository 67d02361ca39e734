#include "core/sched/branches.h"

#include "base/tuning.h"

/* Kept in a fiber's `outcome`, which has no other use until it first waits. */
enum { BRANCH_ENDS, BRANCH_GOES_ON };

/* With no room to remember more, any function may be one. */
static bool is_forker(const struct branches *branches, twill_fn fn)
{
    for (uint32_t i = 0; i < branches->forker_count; i++) {
        if (branches->forkers[i] == fn)
            return true;
    }
    return branches->forker_count == MOST_FORKERS;
}

static void note_forker(struct branches *branches, twill_fn fn)
{
    if (!is_forker(branches, fn))
        branches->forkers[branches->forker_count++] = fn;
}

/* Fibers are given oldest first, here and below. */
static void append_branch(struct tier *tier, enum source source, void *const fibers[],
                          uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        struct twill_fiber *const fiber = fibers[i];
        fiber->outcome = i + 1 < count ? BRANCH_GOES_ON : BRANCH_ENDS;
        tier_push(tier, source, fiber);
    }
}

/* Makes a branch of the strays. Returns how many fibers are left. */
static uint32_t shed_strays(struct tier *tier, void *fibers[], uint32_t count)
{
    void *strays[LONGEST_BRANCH];
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct twill_fiber *const fiber = fibers[i];
        if (is_forker(&tier->branches, fiber->fn))
            fibers[kept++] = fiber;
        else
            strays[i - kept] = fiber;
    }
    append_branch(tier, SOURCE_BRANCHES, strays, count - kept);
    return kept;
}

static void push_branch(struct tier *tier, void *fibers[], uint32_t count, bool forks)
{
    if (forks)
        append_branch(tier, SOURCE_FORKS, fibers, shed_strays(tier, fibers, count));
    else
        append_branch(tier, SOURCE_BRANCHES, fibers, count);
}

static bool goes_on(const struct twill_fiber *fiber)
{
    return fiber->outcome == BRANCH_GOES_ON;
}

/* Takes the first branch of one of this worker's sources, or `most` of it, and returns how many. */
static uint32_t take_branch(struct tier *tier, enum source source, void *fibers[], uint32_t most)
{
    uint32_t count = 0;
    while (count < most && (fibers[count] = deque_shift(tier_deque(tier, source)))) {
        if (!goes_on(fibers[count++]))
            break;
    }
    return count;
}

uint32_t branches_steal_one(struct tier *tier, struct tier *victim, enum source source)
{
    uint32_t count = 0;
    for (void *item; deque_steal(tier_deque(victim, source), &item, 1);) {
        struct twill_fiber *const fiber = item;
        const bool is_last = !goes_on(fiber);
        tier_push(tier, source, fiber);
        if (++count == LONGEST_BRANCH || is_last)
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

static void push_fresh(struct tier *tier, void *const fibers[], uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        tier_push(tier, SOURCE_FRESH, fibers[i]);
}

/* Notes in *end where `branches` ends, if it has grown since it ended at `end_before`. */
static void note_strays(struct tier *tier, uint32_t end_before, uint32_t *end)
{
    if (deque_end(tier_deque(tier, SOURCE_BRANCHES)) != end_before)
        *end = deque_end(tier_deque(tier, SOURCE_BRANCHES));
}

void branches_sift_fresh(struct tier *tier, twill_time now)
{
    struct branches *const branches = &tier->branches;
    struct deque *const strays = tier_deque(tier, SOURCE_BRANCHES);
    if (now >= branches->fresh_aging.due_at || now < branches->sift_at ||
        !deque_has_passed(strays, branches->fresh_strays_end))
        return;
    branches->sift_at = now + SIFT_PERIOD;
    void *fibers[LONGEST_BRANCH];
    const uint32_t end_before = deque_end(strays);
    const uint32_t length = MIN(tier_length_of(tier, SOURCE_FRESH), (uint32_t)LONGEST_BRANCH);
    push_fresh(tier, fibers, shed_strays(tier, fibers, take_newest(tier, fibers, length)));
    note_strays(tier, end_before, &branches->fresh_strays_end);
}

struct twill_fiber *branches_take_oldest(struct tier *tier, enum source source, bool *is_aging)
{
    struct twill_fiber *const fiber = deque_shift(tier_deque(tier, source));
    if (fiber) {
        tier->branches.aged = fiber->fn;
        *is_aging = source == SOURCE_FRESH || goes_on(fiber);
    }
    return fiber;
}

/* Whether no stack of `forks` began with an older fiber than its first, when they last went by. */
static bool first_fork_is_oldest(struct tier *tier)
{
    struct branches *const branches = &tier->branches;
    struct deque *const forks = tier_deque(tier, SOURCE_FORKS);
    if (deque_has_passed(forks, branches->lap_end)) {
        branches->lap_end = deque_end(forks);
        branches->oldest_in_last_lap = branches->oldest_in_lap;
        branches->oldest_in_lap = TWILL_FOREVER;
    }
    /* A thief may have it by now: see prefetch.h. */
    const struct twill_fiber *const first = deque_nth_oldest(forks, 0);
    const twill_time spawned_at = first ? load_relaxed(&first->wait_since) : TWILL_FOREVER;
    branches->oldest_in_lap = MIN(branches->oldest_in_lap, spawned_at);
    return spawned_at <= branches->oldest_in_last_lap;
}

bool branches_resume_fork(struct tier *tier, twill_time now)
{
    if (tier_length_of(tier, SOURCE_FRESH) == 0)
        store_relaxed(&tier->branches.fresh_forks, true);
    const bool may_age = first_fork_is_oldest(tier) && now >= tier->branches.forks_aging.due_at;
    void *fibers[LONGEST_BRANCH];
    const uint32_t count = take_branch(tier, SOURCE_FORKS, fibers, may_age ? 1 : LONGEST_BRANCH);
    const bool ages = may_age && count > 0 && goes_on(fibers[0]);
    push_fresh(tier, fibers, count);
    return ages;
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
    const uint32_t end_before = deque_end(tier_deque(tier, SOURCE_BRANCHES));
    if (forks && source != SOURCE_FORKS)
        note_forker(&tier->branches, tier->branches.aged);
    if (forks && source == SOURCE_BRANCHES) {
        void *rest[LONGEST_BRANCH];
        push_branch(tier, rest, take_branch(tier, SOURCE_BRANCHES, rest, LONGEST_BRANCH), true);
    }
    if (left_over > 0)
        collect(tier, source, left_over, forks);
    if (source == SOURCE_FORKS)
        note_strays(tier, end_before, &tier->branches.forks_strays_end);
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
