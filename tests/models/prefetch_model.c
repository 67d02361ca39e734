/* A worker reads a queued fiber's descriptor, while a thief takes it, frees it and trims it. */
#include "core/sched/prefetch.h"

#include "base/memory.h"
#include "core/sched/trim.h"
#include "model.h"

enum { QUEUE_ORDER = 7, RUNS = 300 };

static_assert(1 << QUEUE_ORDER == COLD_QUEUE_LENGTH, "the queue is just long enough");

static struct {
    struct worker *reader;
    struct worker *thief;
    struct deque deque;
    alignas(DEQUE_ORDER_BITS + 1) deque_slot slots[COLD_QUEUE_LENGTH];
    struct twill_fiber others; /* stands for the rest of the queue */
} shared;

/* The first descriptor of a chunk, which is otherwise free and no longer the current one. */
static struct twill_fiber *last_of_its_chunk(struct slab *slab)
{
    struct twill_fiber *const first = slab_alloc(slab);
    size_t count = 1;
    while (slab_chunk_of(slab_alloc(slab)) == slab_chunk_of(first))
        count++;
    for (size_t i = 1; i < count; i++)
        slab_free(slab, first + i);
    slab_collect(slab);
    return first;
}

static void begin(void)
{
    memset(&shared, 0, sizeof shared);
    struct scheduler *const scheduler = memory_lines(sizeof *scheduler);
    scheduler->workers[0] = shared.thief = worker_new(scheduler, 0);
    scheduler->workers[1] = shared.reader = worker_new(scheduler, 1);
    store_relaxed(&scheduler->worker_slots, 2);
    struct twill_fiber *const fiber = last_of_its_chunk(shared.thief->slab);
    deque_set_buffer(&shared.deque, shared.slots, QUEUE_ORDER);
    for (unsigned i = 0; i < COLD_QUEUE_LENGTH; i++)
        EXPECT(deque_push(&shared.deque, i == PREFETCH_LEAD ? fiber : &shared.others));
    shared.reader->queue.gate = &shared.deque;
}

static void prefetch(void)
{
    prefetch_queued(shared.reader, 1);
}

static struct twill_fiber *steal(void)
{
    void *stolen[PREFETCH_LEAD + 1];
    EXPECT(deque_steal(&shared.deque, stolen, ARRAY_LENGTH(stolen)) == ARRAY_LENGTH(stolen));
    return stolen[PREFETCH_LEAD];
}

static void expect_a_release(void (*thief)(void))
{
    begin();
    RUN_THREADS(prefetch, thief);
    EXPECT(!list_is_empty(&shared.thief->slab->released));
}

static void steal_free_and_trim(void)
{
    struct worker *const thief = shared.thief;
    slab_free(thief->slab, steal());
    /* One call sets the time, the next begins a period, and the last ends it. */
    for (unsigned i = 0; i < 3; i++)
        trim_if_due(thief, i * TRIM_PERIOD);
}

static void a_trim_spares_a_reader(void)
{
    expect_a_release(steal_free_and_trim);
}

static void steal_free_and_retire(void)
{
    slab_free(shared.thief->slab, steal());
    trim_all(shared.thief);
}

static void a_retiring_worker_spares_a_reader(void)
{
    expect_a_release(steal_free_and_retire);
}

/* The slab's owner is asleep, so the free of a chunk's first descriptor trims on its behalf. */
static void steal_and_free_remotely(void)
{
    slab_free_remote(steal());
    slab_free_remote(shared.thief->slab->current->fibers);
}

static void a_remote_free_spares_a_reader(void)
{
    expect_a_release(steal_and_free_remotely);
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_trim_spares_a_reader, .threads = 2, .preemptions = 2, .runs = RUNS),
        MODEL(a_retiring_worker_spares_a_reader, .threads = 2, .preemptions = 3, .runs = RUNS),
        MODEL(a_remote_free_spares_a_reader, .threads = 2, .preemptions = 2, .runs = RUNS),
    };
    return RUN_MODELS(models);
}
