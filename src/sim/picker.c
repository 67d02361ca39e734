#include "sim/picker.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"

#define LEAST_FIRST_PRIORITY (UINT64_C(1) << 63)

/* PCT needs a run's length, which a seed alone cannot know, so each guesses a power of two. */
enum { SHORTEST_GUESS = 3, GUESSES = 10 };
/* A demotion this often lets a fiber that spins, or a pair that chatters, starve nobody. */
enum { FAIRNESS_PERIOD = 499 };

void picker_init(struct picker *picker, uint64_t seed)
{
    *picker = (struct picker){.random = seed, .lowest = LEAST_FIRST_PRIORITY};
    picker->is_uniform = random_below(&picker->random, 3) == 0;
    const uint32_t length = 1U << (SHORTEST_GUESS + random_below(&picker->random, GUESSES));
    const uint32_t changes = random_below(&picker->random, MAX_CHANGE_POINTS + 1);
    for (uint32_t i = 0; i < changes; i++)
        picker->change_points[i] = 1 + random_below(&picker->random, length);
}

void picker_destroy(struct picker *picker)
{
    free(picker->heap);
}

void picker_rank(struct picker *picker, struct twill_fiber *fiber)
{
    fiber->observer_note = random_next(&picker->random) | LEAST_FIRST_PRIORITY;
}

bool picker_reserve(struct picker *picker)
{
    if (picker->count < picker->room)
        return true;
    const size_t room = 2 * picker->room + 64;
    struct candidate *const heap = memory_resize(picker->heap, room * sizeof *heap);
    if (!heap)
        return false;
    picker->heap = heap;
    picker->room = room;
    return true;
}

static bool outranks(struct candidate a, struct candidate b)
{
    return a.fiber->observer_note > b.fiber->observer_note;
}

void picker_add(struct picker *picker, struct candidate candidate)
{
    size_t at = picker->count++;
    for (; at > 0 && outranks(candidate, picker->heap[(at - 1) / 2]); at = (at - 1) / 2)
        picker->heap[at] = picker->heap[(at - 1) / 2];
    picker->heap[at] = candidate;
}

struct candidate picker_pop(struct picker *picker)
{
    return picker->heap[--picker->count];
}

/* From anywhere but the top, this spoils the order, which uniform choice does not need. */
static struct twill_fiber *take_at(struct picker *picker, size_t at)
{
    struct candidate *const heap = picker->heap;
    struct twill_fiber *const taken = heap[at].fiber;
    const struct candidate last = picker_pop(picker);
    for (size_t child; (child = 2 * at + 1) < picker->count; at = child) {
        child += child + 1 < picker->count && outranks(heap[child + 1], heap[child]);
        if (!outranks(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return taken;
}

struct twill_fiber *picker_take(struct picker *picker)
{
    bool demotes = ++picker->steps % FAIRNESS_PERIOD == 0;
    if (picker->is_uniform)
        return take_at(picker, random_below(&picker->random, (uint32_t)picker->count));
    struct twill_fiber *const fiber = take_at(picker, 0);
    for (size_t i = 0; i < MAX_CHANGE_POINTS; i++)
        demotes |= picker->steps == picker->change_points[i];
    if (demotes)
        fiber->observer_note = --picker->lowest;
    return fiber;
}
