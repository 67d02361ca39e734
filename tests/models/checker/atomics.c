/*
 * Atomic steps. Relacy picks the store that a load returns, and memory always holds the newest.
 *
 * Happens-before is worked out here, since Relacy's is too generous for finding races: it lets two
 * seq_cst fences synchronise by themselves, and a relaxed store continue a release sequence.
 */
#include <string.h>

#include "checker.h"

enum { MAX_STORES = 1 << 16 };

struct store {
    uint64_t value;
    struct vector_clock released;
};

struct atomic {
    unsigned cell;
    unsigned first_store; /* which the cell calls 0 */
    unsigned newest_store;
};

static struct store stores[MAX_STORES];
static unsigned store_count;
static struct atomic atomics[ENGINE_CELLS];
static unsigned atomic_count;
static unsigned stale_loads_left;

void atomics_begin_execution(unsigned stale_loads)
{
    store_count = atomic_count = 0;
    stale_loads_left = stale_loads;
}

static bool acquires(int order)
{
    return order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE;
}

static bool releases(int order)
{
    return order >= __ATOMIC_RELEASE;
}

static void merge(struct vector_clock *into, const struct vector_clock *from)
{
    for (unsigned i = 0; i < ENGINE_THREADS; i++)
        into->of[i] = into->of[i] > from->of[i] ? into->of[i] : from->of[i];
}

/* Both architectures are little-endian. */
static uint64_t read_memory(const void *address, unsigned size)
{
    uint64_t value = 0;
    memcpy(&value, address, size);
    return value;
}

static unsigned new_store(uint64_t value)
{
    if (store_count == MAX_STORES)
        model_fail("livelock: too many stores");
    stores[store_count] = (struct store){.value = value};
    return store_count++;
}

/* Offers a switch, and finds the atomic. NULL if nothing is being checked. */
static struct atomic *begin_step(struct atomic_access access)
{
    if (!checked_thread)
        return NULL;
    threads_offer_switch();
    uint16_t *const number = shadow_atomic(access.address, access.size, access.caller);
    if (number && *number == 0) {
        if (atomic_count == ENGINE_CELLS)
            model_fail("too many atomics");
        const unsigned first = new_store(read_memory(access.address, access.size));
        atomics[atomic_count] = (struct atomic){engine_new_cell(), first, first};
        *number = (uint16_t)++atomic_count;
    }
    return number ? &atomics[*number - 1] : NULL;
}

static uint64_t take_in(unsigned store, int order)
{
    merge(acquires(order) ? &checked_thread->now : &checked_thread->at_next_fence,
          &stores[store].released);
    return stores[store].value;
}

static unsigned put_out(struct atomic *atomic, struct atomic_access access, uint64_t value)
{
    struct model_thread *const self = checked_thread;
    memcpy(access.address, &value, access.size);
    const unsigned store = new_store(read_memory(access.address, access.size));
    stores[store].released = releases(access.order) ? self->now : self->at_last_fence;
    self->now.of[self->index]++;
    if (stores[store].value != stores[atomic->newest_store].value)
        threads_note_change();
    return atomic->newest_store = store;
}

static uint64_t load(struct atomic_access access, bool may_be_stale)
{
    const struct atomic *const atomic = begin_step(access);
    if (!atomic)
        return read_memory(access.address, access.size);
    unsigned store = may_be_stale && stale_loads_left > 0
                         ? engine_load(atomic->cell, acquires(access.order))
                         : engine_load_newest(atomic->cell, acquires(access.order));
    store = store == 0 ? atomic->first_store : store;
    const bool is_stale = store != atomic->newest_store;
    stale_loads_left -= is_stale;
    checked_thread->may_spin_usefully |= is_stale;
    trace_step(is_stale ? "STALE load" : "load", access.address, stores[store].value,
               access.caller);
    return take_in(store, access.order);
}

uint64_t atomics_load(struct atomic_access access)
{
    return load(access, true);
}

uint64_t atomics_load_newest(struct atomic_access access)
{
    return load(access, false);
}

void atomics_store(struct atomic_access access, uint64_t value)
{
    struct atomic *const atomic = begin_step(access);
    if (!atomic) {
        memcpy(access.address, &value, access.size);
        return;
    }
    trace_step("store", access.address, value, access.caller);
    engine_store(atomic->cell, put_out(atomic, access, value), releases(access.order));
}

static void replace(struct atomic *atomic, struct atomic_access access, uint64_t value)
{
    if (!atomic) {
        memcpy(access.address, &value, access.size);
        return;
    }
    trace_step("update", access.address, value, access.caller);
    const unsigned previous = atomic->newest_store;
    (void)take_in(previous, access.order);
    const unsigned store = put_out(atomic, access, value);
    merge(&stores[store].released, &stores[previous].released);
    engine_exchange(atomic->cell, store, acquires(access.order), releases(access.order));
}

uint64_t atomics_rmw(struct atomic_access access, enum rmw kind, uint64_t operand)
{
    struct atomic *const atomic = begin_step(access);
    const uint64_t before = read_memory(access.address, access.size);
    const uint64_t after[] = {[RMW_EXCHANGE] = operand,
                              [RMW_ADD] = before + operand,
                              [RMW_SUB] = before - operand,
                              [RMW_AND] = before & operand,
                              [RMW_OR] = before | operand};
    replace(atomic, access, after[kind]);
    return before;
}

bool atomics_cas(struct atomic_access access, void *expected, uint64_t value, int failure_order)
{
    struct atomic *const atomic = begin_step(access);
    const uint64_t found = read_memory(access.address, access.size);
    if (found == read_memory(expected, access.size)) {
        replace(atomic, access, value);
        return true;
    }
    memcpy(expected, &found, access.size);
    if (atomic) {
        trace_step("failed CAS", access.address, found, access.caller);
        (void)engine_load_newest(atomic->cell, acquires(failure_order));
        (void)take_in(atomic->newest_store, failure_order);
    }
    return false;
}

void model_fence(bool relies_on_rmw)
{
    if (!checked_thread)
        return;
    threads_offer_switch();
    struct model_thread *const self = checked_thread;
    trace_step("fence", NULL, 0, CALLER);
    /* On x86-64 fence_after_rmw is no instruction, so it does not order a store that came since. */
    engine_fence(relies_on_rmw);
    merge(&self->now, &self->at_next_fence);
    self->at_last_fence = self->now;
    self->now.of[self->index]++;
}
