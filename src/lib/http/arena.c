#include "lib/http/arena.h"

#include <stdint.h>
#include <string.h>

#include "lib/http/memory.h"

enum { BLOCK_ROOM = 4000 };

struct arena_block {
    struct arena_block *next;
    void *words[];
};

void *arena_alloc_slow(struct arena *arena, size_t size)
{
    /* A large piece gets a block to itself, so that the room left in the last is not wasted. */
    const size_t room = size > BLOCK_ROOM / 4 ? size : BLOCK_ROOM;
    struct arena_block *const block = size < PTRDIFF_MAX ? http_alloc(sizeof *block + room) : NULL;
    if (!block)
        return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    if (room != size) {
        const size_t taken = (size + ARENA_ALIGNMENT - 1) & ~(ARENA_ALIGNMENT - 1);
        arena->next = (char *)block->words + taken;
        arena->room = room - taken;
    }
    return block->words;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *const copy = arena_alloc(arena, size + 1);
    if (copy) {
        memcpy(copy, bytes, size);
        copy[size] = '\0';
    }
    return copy;
}

void arena_free(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        http_free(block);
    }
    *arena = (struct arena){NULL, 0, NULL};
}
