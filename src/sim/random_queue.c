#include "sim/random_queue.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/memory.h"
#include "base/random.h"

#define LEAST_FIRST_PRIORITY (UINT64_C(1) << 63)

/* PCT needs the run's length, which is not known in advance, so each seed guesses a power of 2. */
enum { SHORTEST_GUESS = 3, GUESSES = 10 };
/* Demote the running fiber this often, so that one or two busy fibers cannot starve the rest. */
enum { FAIRNESS_PERIOD = 499 };

void random_queue_init(struct random_queue *queue, uint64_t seed)
{
    *queue = (struct random_queue){.random = seed, .lowest = LEAST_FIRST_PRIORITY};
    queue->is_uniform = random_below(&queue->random, 3) == 0;
    const uint32_t length = 1U << (SHORTEST_GUESS + random_below(&queue->random, GUESSES));
    const uint32_t changes = random_below(&queue->random, MAX_CHANGE_POINTS + 1);
    for (uint32_t i = 0; i < changes; i++)
        queue->change_points[i] = 1 + random_below(&queue->random, length);
}

void random_queue_destroy(struct random_queue *queue)
{
    free(queue->heap);
}

static void set_priority(struct twill_fiber *fiber, uint64_t priority)
{
    fiber->observer_note = (priority & ~NOTE_HOST_MASK) | (fiber->observer_note & NOTE_HOST_MASK);
}

void random_queue_set_priority(struct random_queue *queue, struct twill_fiber *fiber)
{
    set_priority(fiber, random_next(&queue->random) | LEAST_FIRST_PRIORITY);
}

bool random_queue_reserve(struct random_queue *queue)
{
    if (queue->count < queue->room)
        return true;
    const size_t room = 2 * queue->room + 64;
    struct candidate *const heap = memory_resize(queue->heap, room * sizeof *heap);
    if (!heap)
        return false;
    queue->heap = heap;
    queue->room = room;
    return true;
}

static bool outranks(struct candidate a, struct candidate b)
{
    return a.fiber->observer_note > b.fiber->observer_note;
}

void random_queue_add(struct random_queue *queue, struct candidate candidate)
{
    DEBUG_ASSERT(queue->count < queue->room);
    size_t at = queue->count++;
    for (; at > 0 && outranks(candidate, queue->heap[(at - 1) / 2]); at = (at - 1) / 2)
        queue->heap[at] = queue->heap[(at - 1) / 2];
    queue->heap[at] = candidate;
}

struct candidate random_queue_pop(struct random_queue *queue)
{
    DEBUG_ASSERT(queue->count > 0);
    return queue->heap[--queue->count];
}

/* Unless `at` is 0 this breaks the heap order, which uniform choice does not use. */
static struct twill_fiber *take_at(struct random_queue *queue, size_t at)
{
    struct candidate *const heap = queue->heap;
    struct twill_fiber *const taken = heap[at].fiber;
    const struct candidate last = random_queue_pop(queue);
    for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
        child += child + 1 < queue->count && outranks(heap[child + 1], heap[child]);
        if (!outranks(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return taken;
}

struct twill_fiber *random_queue_take(struct random_queue *queue)
{
    bool demotes = ++queue->steps % FAIRNESS_PERIOD == 0;
    if (queue->is_uniform)
        return take_at(queue, random_below(&queue->random, (uint32_t)queue->count));
    struct twill_fiber *const fiber = take_at(queue, 0);
    for (size_t i = 0; i < MAX_CHANGE_POINTS; i++)
        demotes |= queue->steps == queue->change_points[i];
    if (demotes)
        set_priority(fiber, queue->lowest -= NOTE_HOST_MASK + 1);
    return fiber;
}

/* Adds the candidates anew, but for `taken` and those of `host`. Either may match none. */
static void rebuild_without(struct random_queue *queue, const struct twill_fiber *taken,
                            uint64_t host)
{
    const size_t count = queue->count;
    queue->count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct candidate candidate = queue->heap[i];
        if (candidate.fiber != taken && (candidate.fiber->observer_note & NOTE_HOST_MASK) != host)
            random_queue_add(queue, candidate);
    }
}

struct twill_fiber *random_queue_take_woken(struct random_queue *queue, uint16_t host)
{
    struct twill_fiber *taken = NULL;
    for (size_t i = 0; i < queue->count; i++) {
        struct twill_fiber *const fiber = queue->heap[i].fiber;
        if (queue->heap[i].mid_call && (!taken || (fiber->observer_note & NOTE_HOST_MASK) == host))
            taken = fiber;
    }
    if (taken)
        rebuild_without(queue, taken, UINT64_MAX);
    return taken;
}

void random_queue_remove_host(struct random_queue *queue, uint16_t host)
{
    rebuild_without(queue, NULL, host);
}
