#include "fiber/slab.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fiber/tools.h"
#include "os/pages.h"

#define CHUNK_CAPACITY ((SLAB_CHUNK_SIZE - sizeof(struct slab_chunk)) / sizeof(struct twill_fiber))

enum { TRIMMED_AT_ONCE = 32 };

static struct slab_chunk *unshelve(struct list *shelf)
{
    struct list_node *const node = list_pop(shelf);
    return node ? container_of(node, struct slab_chunk, shelf) : NULL;
}

static struct slab_chunk *chunk_new(struct slab *slab)
{
    struct slab_chunk *chunk = unshelve(&slab->released);
    if (!chunk && !(chunk = pages_map_aligned(SLAB_CHUNK_SIZE)))
        return NULL;
    chunk->slab = slab;
    tools_add_roots(chunk, SLAB_CHUNK_SIZE);
    spin_lock(&slab->listing_lock);
    list_append(&slab->chunks, &chunk->listing);
    spin_unlock(&slab->listing_lock);
    return chunk;
}

static void chunk_unlist(struct slab *slab, struct slab_chunk *chunk)
{
    spin_lock(&slab->listing_lock);
    list_remove(&slab->chunks, &chunk->listing);
    spin_unlock(&slab->listing_lock);
    tools_remove_roots(chunk, SLAB_CHUNK_SIZE);
}

static void chunk_release(struct slab *slab, struct slab_chunk *chunk)
{
    chunk_unlist(slab, chunk);
    if (!pages_release(chunk, SLAB_CHUNK_SIZE))
        memset(chunk, 0, SLAB_CHUNK_SIZE);
    list_append(&slab->released, &chunk->shelf);
}

static void chunk_delete(struct slab *slab, struct slab_chunk *chunk)
{
    chunk_unlist(slab, chunk);
    (void)pages_unmap(chunk, SLAB_CHUNK_SIZE);
}

/* One at a time: the untouched rest costs no memory, and slab_alloc takes each new one at once. */
static void chunk_carve(struct slab_chunk *chunk)
{
    const uint32_t carved = load_relaxed(&chunk->carved);
    if (carved == CHUNK_CAPACITY)
        return;
    chunk->free = &chunk->fibers[carved].link;
    /* It is zero already, but a page that is read first faults twice and interrupts cores. */
    chunk->free->next = NULL;
    store_relaxed(&chunk->carved, carved + 1);
}

struct slab *slab_new(void)
{
    struct slab *const slab = memory_lines(sizeof *slab);
    if (!slab)
        return NULL;
    slab->current = chunk_new(slab);
    if (slab->current)
        return slab;
    free(slab);
    return NULL;
}

static void reshelve(struct slab *slab, struct slab_chunk *chunk, bool was_full)
{
    if (chunk == slab->current)
        return;
    if (was_full)
        list_append(&slab->partial, &chunk->shelf);
    if (chunk->used == 0) {
        list_remove(&slab->partial, &chunk->shelf);
        list_append(&slab->empty, &chunk->shelf);
        surplus_add(&slab->spare, 1);
    }
}

static void return_to_chunk(struct slab *slab, struct twill_fiber *fiber)
{
    struct slab_chunk *const chunk = slab_chunk_of(fiber);
    const bool was_full = !chunk->free;
    fiber->link.next = chunk->free;
    chunk->free = &fiber->link;
    chunk->used--;
    reshelve(slab, chunk, was_full);
}

static void free_each(struct slab *slab, struct inbox_node *link)
{
    while (link) {
        struct twill_fiber *const fiber = fiber_of_link(link);
        link = link->next;
        return_to_chunk(slab, fiber);
    }
}

static void flush_cached(struct slab *slab)
{
    free_each(slab, slab->cached);
    slab->cached = NULL;
}

HOT void slab_collect(struct slab *slab)
{
    flush_cached(slab);
    free_each(slab, inbox_take(&slab->returns));
}

bool slab_refill(struct slab *slab)
{
    slab_collect(slab);
    if (!slab->current->free)
        chunk_carve(slab->current);
    if (slab->current->free)
        return true;
    struct slab_chunk *chunk = unshelve(&slab->partial);
    if (!chunk && (chunk = unshelve(&slab->empty)))
        surplus_use(&slab->spare, 1);
    if (!chunk && (chunk = chunk_new(slab)))
        chunk_carve(chunk);
    if (chunk)
        slab->current = chunk;
    return chunk != NULL;
}

void slab_write_off(struct slab *slab)
{
    slab_collect(slab);
    LIST_FOR_EACH (node, &slab->chunks) {
        struct slab_chunk *const chunk = container_of(node, struct slab_chunk, listing);
        if (chunk->used > 0) {
            chunk->used = 0;
            reshelve(slab, chunk, !chunk->free);
        }
    }
}

bool slab_trim(struct slab *slab)
{
    for (unsigned trimmed = 0; slab->spare.untouched > 0; trimmed++) {
        if (trimmed == TRIMMED_AT_ONCE)
            return true;
        chunk_release(slab, unshelve(&slab->empty));
        surplus_drop(&slab->spare);
    }
    return false;
}

static void release_empty_chunks(struct slab *slab)
{
    surplus_begin_period(&slab->spare);
    while (slab_trim(slab)) {
    }
}

/* Gives up the owner_lock of an abandoned slab. */
static void leave_orphan(struct slab *slab)
{
    struct slab_chunk *chunk;
    while ((chunk = unshelve(&slab->empty)))
        chunk_delete(slab, chunk);
    while ((chunk = unshelve(&slab->released)))
        (void)pages_unmap(chunk, SLAB_CHUNK_SIZE);
    slab->spare = (struct surplus){0};
    const bool is_in_use = slab->orphans > 0;
    spin_unlock(&slab->owner_lock);
    if (is_in_use)
        return;
    chunk_delete(slab, slab->current);
    free(slab);
}

void slab_abandon(struct slab *slab)
{
    spin_lock(&slab->owner_lock);
    flush_cached(slab);
    free_each(slab, inbox_seal(&slab->returns));
    LIST_FOR_EACH (node, &slab->chunks)
        slab->orphans += container_of(node, struct slab_chunk, listing)->used;
    leave_orphan(slab);
}

void slab_free_remote(struct twill_fiber *fiber)
{
    struct slab_chunk *const chunk = slab_chunk_of(fiber);
    struct slab *const slab = chunk->slab;
    /*
     * An owner may sleep for ever, so about once for each chunk we trim on its behalf. That has
     * to come first: the fiber being freed is what keeps the slab alive.
     */
    if (unlikely(fiber == chunk->fibers) && spin_try_lock(&slab->owner_lock)) {
        slab_collect(slab);
        release_empty_chunks(slab);
        spin_unlock(&slab->owner_lock);
    }
    if (likely(inbox_push(&slab->returns, &fiber->link)))
        return;
    spin_lock(&slab->owner_lock);
    fiber->link.next = NULL;
    free_each(slab, &fiber->link);
    slab->orphans--;
    leave_orphan(slab);
}

void slab_for_each(struct slab *slab, void (*visit)(struct twill_fiber *, void *), void *arg)
{
    spin_lock(&slab->listing_lock);
    LIST_FOR_EACH (node, &slab->chunks) {
        struct slab_chunk *const chunk = container_of(node, struct slab_chunk, listing);
        const uint32_t carved = load_relaxed(&chunk->carved);
        for (uint32_t i = 0; i < carved; i++) {
            if (!join_has_ended(&chunk->fibers[i].join))
                visit(&chunk->fibers[i], arg);
        }
    }
    spin_unlock(&slab->listing_lock);
}
